package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
)

// Status is how a check came out.
type Status string

// Only a Problem fails a report.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Problem Status = "problem"
	// Unchecked is something that may be right or wrong.
	Unchecked Status = "unchecked"
)

// Check is a kind of check.
type Check string

// The checks.
const (
	CheckUpgrade     Check = "upgrade"
	CheckManager     Check = "manager"
	CheckSupervisor  Check = "supervisor"
	CheckObject      Check = "object"
	CheckManifest    Check = "manifest"
	CheckCertificate Check = "certificate"
	CheckLogin       Check = "login"
	CheckVM          Check = "vm"
	CheckZone        Check = "zone"
	CheckInventory   Check = "inventory"
	CheckTemplate    Check = "template"
	CheckReplica     Check = "replica"
	CheckSpace       Check = "space"
	CheckPool        Check = "pool"
	CheckWorkload    Check = "workload"
	CheckPrivileges  Check = "privileges"
)

var checkOrder = []Check{
	CheckUpgrade, CheckManager, CheckSupervisor, CheckObject, CheckManifest, CheckCertificate, CheckLogin,
	CheckVM, CheckZone, CheckInventory, CheckTemplate, CheckReplica, CheckSpace, CheckPool, CheckWorkload, CheckPrivileges,
}

// mostSubjects is how many a grouped finding names in its Subject.
const mostSubjects = 3

// Finding is the result of one check of one subject.
type Finding struct {
	Status  Status `json:"status"`
	Check   Check  `json:"check"`
	Subject string `json:"subject"`
	Message string `json:"message"`
	// Subjects names each one, if the finding stands for several. Subject then has the first few.
	Subjects []string `json:"subjects,omitempty"`
}

// Report is all that was found, by check.
type Report struct {
	Problems  int       `json:"problems"`
	Warnings  int       `json:"warnings"`
	Unchecked int       `json:"unchecked"`
	Findings  []Finding `json:"findings"`

	seen map[findingKey]bool
}

// findingKey is a finding about one subject, as a map's key.
type findingKey struct {
	status           Status
	check            Check
	subject, message string
}

// add drops a finding that the report already has.
func (r *Report) add(status Status, check Check, subject, format string, args ...any) {
	s := findingKey{status, check, subject, fmt.Sprintf(format, args...)}
	if r.seen[s] {
		return
	}
	if r.seen == nil {
		r.seen = map[findingKey]bool{}
	}
	r.seen[s] = true
	r.Findings = append(r.Findings, Finding{Status: status, Check: check, Subject: subject, Message: s.message})
	switch status {
	case Problem:
		r.Problems++
	case Warning:
		r.Warnings++
	case Unchecked:
		r.Unchecked++
	}
}

func (r *Report) sort() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(checkOrder, a.Check), slices.Index(checkOrder, b.Check))
	})
}

// grouped merges the findings that differ only in their subjects, and counts each group once.
func (r *Report) grouped() *Report {
	var merged Report
	places := map[findingKey]int{}
	for _, f := range r.Findings {
		key := findingKey{status: f.Status, check: f.Check, message: f.Message}
		if _, found := places[key]; !found {
			places[key] = len(merged.Findings)
			merged.add(f.Status, f.Check, f.Subject, "%s", f.Message)
		}
		group := &merged.Findings[places[key]]
		group.Subjects = append(group.Subjects, f.Subject)
	}
	for i := range merged.Findings {
		f := &merged.Findings[i]
		if len(f.Subjects) == 1 {
			f.Subjects = nil
		} else {
			f.Subject = lists.Abbreviate(f.Subjects, mostSubjects)
		}
	}
	return &merged
}

func count[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Summary counts the findings that are not OK.
func (r *Report) Summary() string {
	return fmt.Sprintf("%s, %s, %d unchecked", count(r.Problems, "problem", "problems"), count(r.Warnings, "warning", "warnings"), r.Unchecked)
}
