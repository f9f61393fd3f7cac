package doctor

import (
	"cmp"
	"fmt"
	"slices"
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
	CheckManifest    Check = "manifest"
	CheckCertificate Check = "certificate"
	CheckLogin       Check = "login"
	CheckZone        Check = "zone"
	CheckInventory   Check = "inventory"
	CheckTemplate    Check = "template"
	CheckSpace       Check = "space"
	CheckPool        Check = "pool"
	CheckPrivileges  Check = "privileges"
)

var checkOrder = []Check{CheckManifest, CheckCertificate, CheckLogin, CheckZone, CheckInventory, CheckTemplate, CheckSpace, CheckPool, CheckPrivileges}

// Finding is the result of one check of one subject.
type Finding struct {
	Status  Status `json:"status"`
	Check   Check  `json:"check"`
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// Report is all that was found, by check.
type Report struct {
	Problems  int       `json:"problems"`
	Warnings  int       `json:"warnings"`
	Unchecked int       `json:"unchecked"`
	Findings  []Finding `json:"findings"`
}

// add says nothing twice.
func (r *Report) add(status Status, check Check, subject, format string, args ...any) {
	finding := Finding{Status: status, Check: check, Subject: subject, Message: fmt.Sprintf(format, args...)}
	if slices.Contains(r.Findings, finding) {
		return
	}
	r.Findings = append(r.Findings, finding)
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
