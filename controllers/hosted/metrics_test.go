package hosted

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestASnapshotIsTooOldOnceTheSecondRunIsDue(t *testing.T) {
	friday := time.Date(2027, time.January, 1, 3, 10, 0, 0, time.UTC).In(time.FixedZone("east", 5*3600))
	for schedule, want := range map[string]time.Duration{"@hourly": 110 * time.Minute, "10 3 * * *": 48 * time.Hour, "10 3 * * 1-5": 96 * time.Hour} {
		NewWithT(t).Expect(maxSnapshotAge(schedule, friday)).To(Equal(want), schedule)
	}
}
