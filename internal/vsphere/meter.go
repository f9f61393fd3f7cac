package vsphere

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/metrics"
)

// meter counts and times the requests of one client.
type meter struct {
	next        http.RoundTripper
	server, api string
}

func newMeter(client *soap.Client) *meter {
	u := client.URL()
	api, _, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/") // sdk, rest or pbm
	return &meter{next: client.DefaultTransport(), server: u.Host, api: api}
}

func (m *meter) RoundTrip(request *http.Request) (*http.Response, error) {
	start, code := time.Now(), "none"
	response, err := m.next.RoundTrip(request)
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	if ctx := request.Context(); !errors.Is(ctx.Err(), context.Canceled) { // Hanging up is our doing.
		metrics.Requests.WithLabelValues(m.server, m.api, code).Inc()
		if ctx.Value(meantToWait{}) == nil {
			metrics.RequestSeconds.WithLabelValues(m.server, m.api).Observe(time.Since(start).Seconds())
		}
	}
	return response, err
}

type meantToWait struct{}

// untimed marks a call whose duration says nothing of vCenter's speed.
func untimed(ctx context.Context) context.Context { return context.WithValue(ctx, meantToWait{}, true) }

func (s *session) countFault(fault types.BaseMethodFault) {
	if fault != nil {
		metrics.Faults.WithLabelValues(s.target.Server, faultName(fault)).Inc()
	}
}

func (s *session) countAs(up bool, change float64) {
	state := "down"
	if up {
		state = "up"
	}
	metrics.Sessions.WithLabelValues(s.target.Server, state).Add(change)
}

func (t *Tracker) countTask(task Task, result string) {
	metrics.TaskSeconds.WithLabelValues(t.session.target.Server, string(task.Operation), result).Observe(time.Since(task.started).Seconds())
}

// CountProvisioned records how long a VM took to come up.
func (t *Tracker) CountProvisioned(took time.Duration) {
	metrics.ProvisionSeconds.WithLabelValues(t.session.target.Server).Observe(took.Seconds())
}
