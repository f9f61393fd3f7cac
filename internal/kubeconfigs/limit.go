package kubeconfigs

import "net/http"

// maxAnswer holds the list of 5,000 Nodes, which is Kubernetes' own limit.
const maxAnswer = 64 << 20

// limitedTransport keeps a workload cluster from filling the manager's memory with one answer.
type limitedTransport struct{ next http.RoundTripper }

func limitAnswers(next http.RoundTripper) http.RoundTripper { return limitedTransport{next} }

func (t limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}

// WrappedRoundTripper lets client-go close the idle connections.
func (t limitedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
