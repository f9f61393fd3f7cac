// Package credentials reads vCenter accounts from Secrets and from the manager's file.
package credentials

import (
	"fmt"
	"os"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
)

// Account is a user name and its password.
type Account struct {
	Username string `yaml:"username"`
	Password string `yaml:"password"`
}

// FromSecret reads the keys username and password.
func FromSecret(secret *corev1.Secret) (Account, error) {
	return Account{Username: string(secret.Data["username"]), Password: string(secret.Data["password"])}.tidy("Secret " + secret.Name)
}

// FromFile reads YAML with the keys username and password.
func FromFile(name string) (Account, error) {
	text, err := os.ReadFile(name) //nolint:gosec // The operator names the file.
	if err != nil {
		return Account{}, fmt.Errorf("the manager's credentials file cannot be read: %w", err)
	}
	// This decoder keeps a password such as 0123 as it was typed. Its errors quote the text, so they are not passed on.
	var account Account
	if yamlv3.Unmarshal(text, &account) != nil {
		return Account{}, fmt.Errorf("the manager's credentials file %s is not YAML with the keys username and password: put the values in quotes", name)
	}
	return account.tidy("the manager's credentials file " + name)
}

// tidy drops the line ends that echo and editors add. Spaces may be part of a password, so those stay.
func (a Account) tidy(origin string) (Account, error) {
	a.Username, a.Password = strings.TrimSpace(a.Username), strings.TrimRight(a.Password, "\r\n")
	switch {
	case a.Username == "":
		return Account{}, fmt.Errorf("%s has no value for the key username", origin)
	case a.Password == "":
		return Account{}, fmt.Errorf("%s has no value for the key password", origin)
	}
	return a, nil
}
