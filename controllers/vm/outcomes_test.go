package vm

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	vim "github.com/vmware/govmomi/vim25/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/steps"
)

// Health checks replace a machine that stays False, and leave one that is Unknown.
func TestWhatCountsAgainstAMachine(t *testing.T) {
	const against, unknown = metav1.ConditionFalse, metav1.ConditionUnknown
	plain, inWork, leaving := &infrav1.VSphereVM{}, &infrav1.VSphereVM{}, &infrav1.VSphereVM{}
	inWork.Annotations = map[string]string{infrav1.MaintenanceAnnotation: ""}
	leaving.DeletionTimestamp = &metav1.Time{Time: time.Now()}
	hostLost, orphaned := &watch.VM{ConnectionState: watch.Disconnected}, &watch.VM{ConnectionState: "orphaned"}
	for name, tc := range map[string]struct {
		got    *outcome.Outcome
		reason string
		status metav1.ConditionStatus
	}{
		"missing":                 {reportMissing(plain), infrav1.NotFoundByBIOSUUIDReason, against},
		"missing in maintenance":  {reportMissing(inWork), infrav1.NotFoundByBIOSUUIDReason, unknown},
		"orphaned":                {reportBroken(plain, orphaned), infrav1.InaccessibleReason, against},
		"orphaned in maintenance": {reportBroken(inWork, orphaned), infrav1.InaccessibleReason, unknown},
		"host lost":               {reportBroken(plain, hostLost), infrav1.InaccessibleReason, unknown},
		"host lost, deleting":     {reportBroken(leaving, hostLost), infrav1.InaccessibleReason, against},
		"held":                    {hold(inWork, nil), infrav1.InMaintenanceReason, unknown},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(tc.got).To(And(HaveField("Reason", tc.reason), haveStatus(tc.status)))
		})
	}
}

// Otherwise each restart would make most of a large fleet Unknown, and write each of its objects twice.
func TestARunningMachineKeepsItsStatusThroughABacklog(t *testing.T) {
	for name, tc := range map[string]struct {
		ready   metav1.ConditionStatus
		deleted *metav1.Time
		err     error
		grace   time.Duration
	}{
		"running":   {metav1.ConditionTrue, nil, vsphere.ErrPending, 5 * time.Minute},
		"not ready": {metav1.ConditionFalse, nil, vsphere.ErrPending, 10 * time.Second},
		"deleting":  {metav1.ConditionTrue, new(metav1.Now()), vsphere.ErrPending, 10 * time.Second},
		"an outage": {metav1.ConditionTrue, nil, &vsphere.UnavailableError{Err: http.ErrHandlerTimeout}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			vm := &infrav1.VSphereVM{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: tc.deleted}}
			vm.Status.Conditions = []metav1.Condition{{Type: clusterv1.ReadyCondition, Status: tc.ready}}
			NewWithT(t).Expect(explain(&context.VMContext{VSphereVM: vm}, &state{}, tc.err)).To(HaveField("Grace", tc.grace))
		})
	}
}

func TestAwaitTaskHidesOnlyWhatIsGoingWell(t *testing.T) {
	for name, tc := range map[string]struct {
		task             vsphere.Task
		reported, booted bool
		reason           string
		grace            time.Duration
	}{
		"a first status": {vsphere.Task{Operation: vsphere.Clone}, false, false, infrav1.WaitingForCloneReason, outcome.ProgressGrace},
		"a later stage":  {vsphere.Task{Operation: vsphere.Configure}, true, false, infrav1.ConfiguringReason, outcome.ProgressGrace},
		"a retry":        {vsphere.Task{Operation: vsphere.Configure, LastFailure: "no"}, true, false, infrav1.ConfiguringReason, outcome.ShortGrace},
		"a first boot":   {vsphere.Task{Operation: vsphere.PowerOn}, true, false, infrav1.PoweringOnReason, outcome.ProgressGrace},
		"a node is down": {vsphere.Task{Operation: vsphere.PowerOn}, true, true, infrav1.PoweringOnReason, 0},
	} {
		t.Run(name, func(t *testing.T) {
			vm := &infrav1.VSphereVM{Status: infrav1.VSphereVMStatus{Ready: &tc.booted}}
			if tc.reported {
				outcome.Set(vm, clusterv1.ReadyCondition, clusterv1.ReadyReason, nil)
			}
			NewWithT(t).Expect(awaitTask(vm, &tc.task, nil, time.Now())).To(And(steps.BeWait(tc.reason), HaveField("Grace", tc.grace)))
		})
	}
}

func TestAFailedTaskIsReportedAndTriedAgain(t *testing.T) {
	f := newFixture(t)
	f.vc.Inject(vcenter.Fault{Method: callClone, Times: 1, FailTask: &vim.NoDiskSpace{Datastore: vcenter.Datastore}})
	f.Eventually(f.reconcile).Should(steps.BeFailure(infrav1.TaskFailedReason, "NoDiskSpace"))
	f.Expect(f.vm.Status.TaskRef).To(BeEmpty())
	f.Eventually(f.reconcile).Should(steps.BeWait(infrav1.WaitingForIPAllocationReason))
	f.Expect(f.history()).To(Equal([]string{callClone, callClone, callReconfigure, callPowerOn}))
}

func TestASlowTaskSaysHowLongItHasTakenInFewWrites(t *testing.T) {
	f := newFixture(t)
	vm := f.cloned().VM
	f.vc.Inject(vcenter.Fault{Method: callReconfigure, HoldTask: make(chan struct{}), Queued: true})
	f.reconcilesTo(steps.BeWait(infrav1.ConfiguringReason, vm.Ref.Value, "still queued", f.inVCenter().Host, f.inVCenter().Datastore))

	messages := sets.New[string]()
	for start := f.Clock.Now(); f.Clock.Since(start) < 24*time.Hour; {
		o := outcome.Of(f.reconcile(), "")
		f.Expect(o).To(And(steps.BeWait(infrav1.ConfiguringReason, f.vm.Status.TaskRef), HaveField("After", BeNumerically(">", 0))))
		f.Expect(messages).NotTo(HaveKey(o.Message))
		messages.Insert(o.Message)
		f.Clock.Step(o.After - time.Second)
		f.Expect(f.reconcile()).To(MatchError(o.Message))
		f.Clock.Step(time.Second)
	}
	f.Expect(messages.UnsortedList()).To(And(HaveLen(12), ContainElement(ContainSubstring("after more than 16 min"))))
}

func TestEachCauseOfHavingNoSessionHasItsReasonAndFailsNoMachine(t *testing.T) {
	for reason, harm := range map[string]func(*fixture){
		infrav1.CredentialsUnavailableReason: func(f *fixture) { f.vm.Spec.IdentityRef.Name = "missing" },
		infrav1.ServerNotAllowedReason:       func(f *fixture) { f.vm.Spec.IdentityRef = infrav1.VSphereIdentityReference{} },
		infrav1.CertificateNotTrustedReason:  func(f *fixture) { f.vm.Spec.Thumbprint = "00:11" },
		infrav1.LoginRefusedReason: func(f *fixture) {
			f.Create(&corev1.Secret{ObjectMeta: f.Meta("wrong"), StringData: map[string]string{"username": vcenter.Username, "password": "wrong"}})
			f.vm.Spec.IdentityRef.Name = "wrong"
		},
		infrav1.NamespaceNotAllowedReason: func(f *fixture) {
			f.Create(&infrav1.VSphereClusterIdentity{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}, Spec: infrav1.VSphereClusterIdentitySpec{SecretName: "account"}})
			f.vm.Spec.IdentityRef = infrav1.VSphereIdentityReference{Kind: infrav1.VSphereClusterIdentityKind, Name: f.Namespace}
		},
		infrav1.VCenterUnreachableReason: func(f *fixture) {
			f.vc.Inject(vcenter.Fault{Status: http.StatusServiceUnavailable})
			f.vc.Interrupt()
		},
	} {
		t.Run(reason, func(t *testing.T) {
			f := newFixture(t)
			f.ready()
			harm(f)
			f.reconcilesTo(steps.BeFailure(reason), haveStatus(metav1.ConditionUnknown))
		})
	}
}
