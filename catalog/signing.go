package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/singerlake/singerlake/internal/storage/awsclient"
	"github.com/singerlake/singerlake/internal/storage/restclient"
	"github.com/singerlake/singerlake/internal/storage/retry"
)

// signatureLife is how long a signature is reused, if the server allows that.
const signatureLife = 30 * time.Second

// signingConfig is what a server wants back with each request to sign.
type signingConfig struct {
	Properties map[string]string `json:"properties"`
	Headers    http.Header       `json:"headers"`
}

// signer has a REST catalog sign the requests to S3 for a table's files.
type signer struct {
	table *tableAccess
	props map[string]string

	mu sync.Mutex
	// reads has the signatures that may be used again, by address, as a file is read in many ranges.
	reads map[string]signature
	until time.Time
}

type signature struct {
	URI     string      `json:"uri"`
	Headers http.Header `json:"headers"`
}

func (s *signer) sign(ctx context.Context, request *http.Request, region string) (err error) {
	signed, ok := s.recall(request)
	if !ok {
		if signed, err = s.ask(ctx, request, region); err != nil {
			return err
		}
	}
	address, err := url.Parse(signed.URI)
	if err != nil || address.Host == "" {
		return fmt.Errorf("sign a request to S3: %w", restclient.ErrBadReply)
	}
	request.URL, request.Host = address, cmp.Or(signed.Headers.Get("Host"), address.Host)
	for name, values := range signed.Headers {
		request.Header[name] = values
	}
	return nil
}

func (s *signer) ask(ctx context.Context, request *http.Request, region string) (signature, error) {
	s.table.mu.Lock()
	given := s.table.signing
	s.table.mu.Unlock()
	config := cmp.Or(given, &signingConfig{})
	var reply signature
	var replyHeader http.Header
	err := s.table.catalog.call(ctx, s.table.id, restclient.Request{
		What: "sign a request to S3", Endpoint: restclient.SignRequest, URL: s.address(given != nil),
		Header: config.Headers, Reply: &reply, ReplyHeader: &replyHeader,
		Body: struct {
			Region     string            `json:"region"`
			Method     string            `json:"method"`
			URI        string            `json:"uri"`
			Headers    http.Header       `json:"headers"`
			Properties map[string]string `json:"properties,omitempty"`
		}{region, request.Method, request.URL.String(), request.Header, config.Properties},
	})
	if errors.Is(err, restclient.ErrDenied) {
		err = retry.Mark(err, awsclient.ErrDenied)
	}
	if err != nil {
		return reply, err
	}
	signed := signature{reply.URI, http.Header{}}
	for name, values := range reply.Headers {
		signed.Headers[http.CanonicalHeaderKey(name)] = values
	}
	// The request keeps its own range, and Cache-Control is a word to this client.
	signed.Headers.Del("Range")
	signed.Headers.Del("Cache-Control")
	if request.Method == http.MethodGet && replyHeader.Get("Cache-Control") == "private" && !signed.coversRange() {
		s.remember(request, signed)
	}
	return signed, nil
}

// address returns the signer's address, or "" for the table's own call.
func (s *signer) address(hasConfig bool) string {
	client := s.table.catalog.client
	base := cmp.Or(s.props["signer.uri"], s.props["s3.signer.uri"])
	path := cmp.Or(s.props["signer.endpoint"], s.props["s3.signer.endpoint"])
	switch {
	case strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://"):
		return path
	case path == "" && (hasConfig || base == "" && client.Has(restclient.SignRequest)):
		return ""
	}
	base, path = cmp.Or(base, client.URI()), cmp.Or(path, "v1/aws/s3/sign")
	return strings.TrimRight(base, "/") + "/" + strings.TrimLeft(path, "/")
}

// coversRange reports whether a signature may be good for one range only.
func (s signature) coversRange() bool {
	authorization := s.Headers.Get("Authorization")
	return authorization == "" || strings.Contains(authorization, ";range")
}

func (s *signer) recall(request *http.Request) (signature, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	signed, ok := s.reads[request.URL.String()]
	return signed, ok && request.Method == http.MethodGet && time.Now().Before(s.until)
}

func (s *signer) remember(request *http.Request, signed signature) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().After(s.until) {
		s.reads, s.until = map[string]signature{}, time.Now().Add(signatureLife)
	}
	s.reads[request.URL.String()] = signed
}
