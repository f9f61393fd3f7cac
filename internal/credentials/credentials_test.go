package credentials

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const bom = "\xef\xbb\xbf"

// utf16 saves ASCII as Windows PowerShell's > does.
func utf16(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
}

func readSecret(username, password string) (Account, error) {
	return FromSecret(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "vcenter"},
		Data:       map[string][]byte{"username": []byte(username), "password": []byte(password)},
	})
}

func readFile(t *testing.T, text string) (Account, error) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "account.yaml")
	NewWithT(t).Expect(os.WriteFile(name, []byte(text), 0o600)).To(Succeed())
	return FromFile(name)
}

func TestSecretAsPeopleSaveIt(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"exact":   func(s string) string { return s },
		"echo":    func(s string) string { return s + "\n" },
		"CRLF":    func(s string) string { return s + "\r\n" },
		"BOM":     func(s string) string { return bom + s + "\r\n" },
		"UTF-16":  func(s string) string { return utf16(s + "\r\n") },
		"2 lines": func(s string) string { return s + "\n\n" },
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(readSecret(save(` CORP\admin `), save(" 0123 "))).To(Equal(Account{`CORP\admin`, " 0123 "}))
		})
	}
}

func TestSecretErrors(t *testing.T) {
	for _, tc := range []struct{ username, password, want string }{
		{" \n", "hunter2", "no value for the key username"},
		{"admin", "\r\n", "no value for the key password"},
		{"admin", bom, "no value for the key password"},
		{"admin", "hunter2\nhunter2", "control character"},
	} {
		g := NewWithT(t)
		_, err := readSecret(tc.username, tc.password)
		g.Expect(err).To(MatchError(And(HavePrefix("Secret vcenter "), ContainSubstring(tc.want))))
		g.Expect(err.Error()).NotTo(ContainSubstring("hunter2"))
	}
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	const crlf = "username: admin\r\npassword: hunter2\r\n"
	for name, text := range map[string]string{
		"no last newline": "username: admin\npassword: hunter2",
		"CRLF":            crlf,
		"BOM":             bom + crlf,
		"UTF-16":          utf16(crlf),
		"JSON":            `{"username": "admin", "password": "hunter2"}`,
		"block":           "username: admin\npassword: |\n  hunter2\n",
		"string tag":      "username: admin\npassword: !!str hunter2\n",
		"annotated":       "---\n# lab\npassword: 'hunter2' # rotated\n\nusername: admin  \nserver: vc\n",
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(readFile(t, text)).To(Equal(Account{"admin", "hunter2"}))
		})
	}
}

func TestFileKeepsPasswordsAsTyped(t *testing.T) {
	for _, typed := range []string{
		"0123", "1e3", "1.10", "0x1F", "1_000", "12:30", "2024-01-01", "no", "TRUE", "null", "~", "VMware1!", "a#b", `a\n`, "pässwörd",
	} {
		NewWithT(t).Expect(readFile(t, "username: 007\npassword: "+typed+"\n")).To(Equal(Account{"007", typed}))
	}
}

func TestFileErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                                         "no value for the key username",
		"username: admin\nPassword: hunter2":       "no value for the key password",
		"username: admin\npassword:":               "no value for the key password",
		"hunter2":                                  quoteAdvice,
		"username: a\npassword: @hunter2":          quoteAdvice,
		"username: a\npassword: *hunter2":          quoteAdvice,
		"username: a\npassword: !hunter2":          quoteAdvice,
		"username: a\npassword: !x hunter2":        quoteAdvice,
		"username: a\npassword: &x hunter2":        quoteAdvice,
		"username: a\npassword: [hunter2]":         quoteAdvice,
		"password: hunter2\npassword: other":       quoteAdvice,
		`{username: "C\admin", password: hunter2}`: quoteAdvice,
	} {
		g := NewWithT(t)
		_, err := readFile(t, text)
		g.Expect(err).To(MatchError(And(ContainSubstring("account.yaml"), ContainSubstring(want))), text)
		g.Expect(err.Error()).NotTo(ContainSubstring("hunter2"))
	}
}

func TestMissingFile(t *testing.T) {
	_, err := FromFile(filepath.Join(t.TempDir(), "absent"))
	NewWithT(t).Expect(err).To(MatchError(fs.ErrNotExist))
}
