package storage_test

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/singerlake/singerlake/internal/storage"
	"github.com/singerlake/singerlake/internal/storage/awsclient"
	"github.com/singerlake/singerlake/internal/storage/lock"
)

type props = map[string]string

func TestEncryptionAndACLReachTheRightCalls(t *testing.T) {
	const (
		sse    = "X-Amz-Server-Side-Encryption"
		key    = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
		keyMD5 = "hRasmdxgYDKV3nvbahU1MA=="
	)
	custom := props{
		sse + "-Customer-Algorithm": "AES256",
		sse + "-Customer-Key":       key,
		sse + "-Customer-Key-Md5":   keyMD5,
	}
	for _, c := range []struct{ props, onNewFiles, onAllContent props }{
		{props: props{"s3.sse.type": "none"}},
		{props: props{"s3.sse.type": "S3"}, onNewFiles: props{sse: "AES256"}},
		{props: props{"s3.sse.type": "kms"}, onNewFiles: props{sse: "aws:kms"}},
		{props: props{"s3.sse.type": "dsse-kms", "s3.sse.key": "alias/a"}, onNewFiles: props{sse: "aws:kms:dsse", sse + "-Aws-Kms-Key-Id": "alias/a"}},
		{props: props{"s3.sse.type": "custom", "s3.sse.key": key}, onNewFiles: custom, onAllContent: custom},
		{props: props{"s3.acl": "bucket-owner-full-control"}, onNewFiles: props{"X-Amz-Acl": "bucket-owner-full-control"}},
	} {
		s3Store(t).behind(t, c.props, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			got, want := props{}, props{}
			switch query := r.URL.Query(); {
			case query.Has("uploads") || r.Method == http.MethodPut && !query.Has("uploadId"):
				want = c.onNewFiles
			case r.Method == http.MethodPut || r.Method == http.MethodHead || r.Method == http.MethodGet && !query.Has("prefix"):
				want = c.onAllContent
			}
			for name := range r.Header {
				if strings.HasPrefix(name, sse) || name == "X-Amz-Acl" {
					got[name] = r.Header.Get(name)
				}
			}
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%v: %s %s has %v, want %v", c.props, r.Method, r.RequestURI, got, want)
			}
			server.ServeHTTP(w, r)
		}).useWholly(t, t.Context())
	}
}

func TestChecksumsAreSentIfTheBucketOrThePropertyAsks(t *testing.T) {
	for enabled, wantRefusals := range map[string]int32{"true": 0, "false": 1} {
		var refusals atomic.Int32
		objectLock := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			sum := md5.Sum(body)
			if r.Method == http.MethodPut && r.Header.Get("Content-Md5") != base64.StdEncoding.EncodeToString(sum[:]) {
				refusals.Add(1)
				http.Error(
					w,
					"<Error><Code>InvalidRequest</Code><Message>Content-MD5 is required</Message></Error>",
					400,
				)
				return
			}
			server.ServeHTTP(w, r)
		}
		s3Store(t).behind(t, props{"s3.checksum-enabled": enabled}, objectLock).useWholly(t, t.Context())
		if refusals.Load() != wantRefusals {
			t.Errorf("with s3.checksum-enabled %s, %d writes were refused", enabled, refusals.Load())
		}
	}
}

// addressOnly notes where a request would go, and sends nothing.
type addressOnly struct{ address *string }

func (a addressOnly) Do(r *http.Request) (*http.Response, error) {
	*a.address = r.URL.Host + r.URL.Path
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestPathStyle(t *testing.T) {
	const endpoint = "https://store.test"
	for _, c := range []struct {
		props props
		want  string
	}{
		{props{"s3.endpoint": endpoint}, "store.test/lake/a"},
		{props{"s3.endpoint": endpoint, "s3.path-style-access": "false"}, "lake.store.test/a"},
		{props{"s3.endpoint": endpoint, "s3.force-virtual-addressing": "True"}, "lake.store.test/a"},
		{props{}, "lake.s3.eu-west-1.amazonaws.com/a"},
		{props{"s3.path-style-access": "true"}, "s3.eu-west-1.amazonaws.com/lake/a"},
	} {
		var got string
		config := func() (aws.Config, error) { return aws.Config{Region: "eu-west-1", HTTPClient: addressOnly{&got}}, nil }
		check(
			t,
			storage.New(&storage.Options{Properties: c.props, AWS: config}).Write(t.Context(), "s3a://lake/a", nil),
		)
		if got != c.want {
			t.Errorf("%v: the request went to %s, want %s", c.props, got, c.want)
		}
	}
}

func TestARoleIsAssumedAgainOnceItsTokenHasExpired(t *testing.T) {
	var sessions atomic.Int32
	t.Setenv("AWS_ENDPOINT_URL_STS", serve(t, func(w http.ResponseWriter, r *http.Request) {
		want, _ := url.ParseQuery("Action=AssumeRole&Version=2011-06-15&RoleArn=arn:aws:iam::1:role/r&ExternalId=x&" +
			"RoleSessionName=n&DurationSeconds=900&Tags.member.1.Key=Team&Tags.member.1.Value=data")
		if _ = r.ParseForm(); r.Form.Encode() != want.Encode() {
			t.Errorf("STS was asked %s", r.Form.Encode())
		}
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role%d</AccessKeyId>
			<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
			</Credentials></AssumeRoleResult></AssumeRoleResponse>`, sessions.Add(1))
	}))
	role := props{}
	for name, value := range (props{"arn": "arn:aws:iam::1:role/r", "external-id": "x", "session-name": "n", "timeout-sec": "900", "tags.Team": "data"}) {
		role["client.assume-role."+name] = value
	}
	s3Store(t).behind(t, role, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.Contains(r.Header.Get("Authorization"), "=role2/") {
			server.ServeHTTP(w, r)
		} else {
			refuse(w, r, http.StatusBadRequest, "ExpiredToken")
		}
	}).useWholly(t, t.Context())
	if sessions.Load() != 2 {
		t.Errorf("the role was assumed %d times", sessions.Load())
	}
}

func TestWithDeletingOffFilesStayAndTheLockIsStillFreed(t *testing.T) {
	ctx, s := t.Context(), s3Store(t).behind(t, props{"s3.delete-enabled": "false"}, passOn)
	location := s.put(t, "file", "kept")
	for _, err := range []error{s.Remove(ctx, location), s.CheckRemovable(ctx, s.root)} {
		if !errors.Is(err, awsclient.ErrDenied) || !says(err, "s3.delete-enabled") {
			t.Errorf("got %v", err)
		}
	}
	s.wantContent(t, location, []byte("kept"))
	testLock(t, s)
}

func passOn(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(w, r) }

func TestTheLockWarnsOfAStoreThatIgnoresConditions(t *testing.T) {
	for _, ignores := range []bool{false, true} {
		s := s3Store(t).behind(t, nil, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if ignores {
				r.Header.Del("If-None-Match")
			}
			server.ServeHTTP(w, r)
		})
		var warnings bytes.Buffer
		held, err := lock.For(s.Storage, s.root, "tap", slog.New(slog.NewTextHandler(&warnings, nil)))
		check(t, err, lock.Acquire(t.Context(), held, "first", 0, quiet))
		err = lock.Acquire(t.Context(), s.lockOf(t, "tap"), "second", -time.Second, quiet)
		held.Release(t.Context())
		if strings.Contains(warnings.String(), "ignores conditional writes") != ignores || !says(err, "has the lock") {
			t.Errorf("ignores is %t: the first run said %q, and the second got %v", ignores, &warnings, err)
		}
	}
}
