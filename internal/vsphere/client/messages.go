package client

import (
	"bytes"
	"io"
	"net/http"
)

// maxTrailer is far more than follows a SOAP envelope.
const maxTrailer = 1 << 10

// wholeMessages sends each SOAP request in one piece, and reads its answer to the end. govmomi
// sends chunks, each in a packet, and stops at the envelope's end, which can cost the connection.
type wholeMessages struct{ next http.RoundTripper }

func (w wholeMessages) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("SOAPAction") == "" {
		return w.next.RoundTrip(request)
	}
	body, err := io.ReadAll(request.Body)
	_ = request.Body.Close() // It is in memory.
	if err != nil {
		return nil, err
	}
	whole := *request
	whole.Body, whole.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	response, err := w.next.RoundTrip(&whole)
	if err == nil {
		response.Body = drained{response.Body}
	}
	return response, err
}

type drained struct{ io.ReadCloser }

func (d drained) Close() error {
	_, _ = io.CopyN(io.Discard, d.ReadCloser, maxTrailer) // A failure only costs the connection.
	return d.ReadCloser.Close()
}
