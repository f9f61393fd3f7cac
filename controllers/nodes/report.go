package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// findings gathers what one condition has to say. The first problem gives the reason.
type findings struct {
	reason             string
	problems, warnings []string
}

func (f *findings) problem(reason, format string, args ...any) {
	f.reason, f.problems = cmp.Or(f.reason, reason), append(f.problems, fmt.Sprintf(format, args...))
}

func (f *findings) warn(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

// outcome is otherwise, which may be nil, if there is no problem.
func (f *findings) outcome(otherwise *outcome.Outcome) *outcome.Outcome {
	message := strings.Join(slices.Concat(f.problems, f.warnings), ". ")
	switch {
	case f.reason != "":
		return outcome.Wait(f.reason, "%s", message)
	case otherwise == nil && message != "":
		return outcome.Wait(repeatedEntryReason, "%s", message).WithStatus(metav1.ConditionTrue)
	}
	return otherwise
}

// repeatedEntryReason is an Event's alone, since the condition stays true.
const repeatedEntryReason = "RepeatedEntry"

// verdict is one condition as it should be. None of them counts towards Ready, on which health checks act.
type verdict struct {
	condition, okReason string
	present             bool
	outcome             *outcome.Outcome
}

// report writes the conditions. unreachable is nil unless the workload cluster could not be read.
func (p *pass) report(unreachable *outcome.Outcome) error {
	var unknown *outcome.Outcome
	if unreachable != nil {
		unknown = outcome.Wait(unreachable.Reason, "%s", unreachable.Message).WithStatus(metav1.ConditionUnknown)
	}
	for _, m := range p.active {
		if m.unsettled {
			continue
		}
		noNode := cmp.Or(unknown, m.unlinked)
		declared := optsIn(m.infra) || m.pool != nil || p.initializes() || m.synced.reason != ""
		if err := setConditions(p, m.infra,
			verdict{infrav1.NodeLinkedCondition, infrav1.NodeLinkedReason, p.links(), noNode},
			verdict{infrav1.NodeSyncedCondition, infrav1.SyncedReason, declared, m.synced.outcome(noNode)},
			verdict{infrav1.ServingCertificateApprovedCondition, "", m.refusal != nil, m.refusal},
		); err != nil {
			p.note(err)
		}
	}
	return setConditions(p, p.vsphereCluster,
		verdict{infrav1.WorkloadClusterConnectedCondition, infrav1.ConnectedReason, p.connected(), unreachable},
		verdict{infrav1.EgressRangesSyncedCondition, infrav1.SyncedReason, len(p.pools) > 0 || p.egress.reason != "", p.egress.outcome(unknown)},
	)
}

// setConditions raises an Event for each new message, unless it is of a mere wait.
func setConditions[T loop.Object](p *pass, object T, verdicts ...verdict) error {
	after, err := patchStatus(p, p.Client, object, func(object T) {
		for _, v := range verdicts {
			if v.present {
				outcome.Set(object, v.condition, v.okReason, v.outcome)
			} else {
				conditions.Delete(object, v.condition)
			}
		}
	})
	for _, v := range verdicts {
		message := conditions.GetMessage(after, v.condition)
		if message != "" && message != conditions.GetMessage(object, v.condition) && !isWait(v.outcome) {
			loop.Warn(p.Recorder, after, v.outcome.Reason, message)
		}
	}
	return err
}

func isWait(o *outcome.Outcome) bool {
	return o.Reason == infrav1.WaitingForNodeReason || o.Reason == infrav1.NotConnectedReason
}
