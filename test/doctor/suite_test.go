// Package doctor_test runs bin/vesper doctor against a vCenter of each spec's own, with no Kubernetes cluster.
package doctor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/doctor"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

var (
	vc  *vcenter.VCenter
	ctx = context.Background()
)

func TestDoctor(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Doctor")
}

// readOnly matches the calls that change nothing beyond their own session.
const readOnly = `^((REST)?Log(in|out)|(Pbm)?(Retrieve|ContinueRetrieve|Query|Check|Find|Get|List).*|HasPrivilegeOnEntities|CreateContainerView|DestroyView|CreateCollectorForTasks|SetCollectorPageSize|DestroyCollector)$`

// Every spec also shows that the command writes nothing and logs out.
var _ = BeforeEach(func() {
	var err error
	vc, err = vcenter.Start(ctx, "8.0.3")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(vc.Close)
	DeferCleanup(func() {
		calls := vc.Calls()
		Expect(calls).NotTo(HaveKey(Not(MatchRegexp(readOnly))))
		Expect(calls["RESTLogout"]).To(Equal(calls[vcenter.RESTLogin]))
		Expect(vc.Accounts.Sessions(ctx, "")).To(BeEmpty())
	})
	for _, name := range []string{vcenter.Template, vcenter.FlatTemplate} {
		set("VirtualMachine", name, "config.tools.toolsVersion", int32(12352))
	}
})

func set(kind, name, property string, value types.AnyType) {
	vc.Set(vc.Ref(kind, name), types.PropertyChange{Name: property, Val: value})
}

// run returns the exit status and both outputs of a program in bin/.
func run(stdin string, env []string, program string, args ...string) (status int, stdout, stderr string) {
	GinkgoHelper()
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(ctx, "../../bin/"+program, args...) //nolint:gosec // The specs name the program.
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append([]string{"HOME=" + GinkgoT().TempDir()}, env...), strings.NewReader(stdin), &out, &errOut
	Expect(cmd.Run()).To(Or(Succeed(), BeAssignableToTypeOf(&exec.ExitError{})), "run `make build tools` first")
	return cmd.ProcessState.ExitCode(), out.String(), errOut.String()
}

// examine also shows that the exit status follows the problems, and that no password is printed.
func examine(manifest string, env ...string) (report doctor.Report) {
	GinkgoHelper()
	status, stdout, stderr := run(manifest, env, "vesper", "doctor", "-f", "-", "-o", "json")
	Expect(stderr).To(BeEmpty())
	Expect(json.Unmarshal([]byte(stdout), &report)).To(Succeed())
	Expect(status).To(Equal(min(report.Problems, 1)))
	Expect(stdout).NotTo(ContainSubstring(vcenter.Password[:5]))
	return report
}

// flaws are the findings that are not OK.
func flaws(report doctor.Report) (found []doctor.Finding) {
	for _, f := range report.Findings {
		if f.Status != doctor.OK {
			found = append(found, f)
		}
	}
	return found
}

// finding matches words in the subject or the message.
func finding(status doctor.Status, check doctor.Check, words ...string) OmegaMatcher {
	all := []OmegaMatcher{HaveField("Status", status), HaveField("Check", check)}
	for _, word := range words {
		all = append(all, Or(HaveField("Subject", ContainSubstring(word)), HaveField("Message", ContainSubstring(word))))
	}
	return And(all...)
}
