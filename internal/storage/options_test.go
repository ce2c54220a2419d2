package storage_test

import (
	"context"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/singerlake/singerlake/internal/storage"
)

func TestSpellings(t *testing.T) {
	for location, want := range (props{
		"s3a://b/k":      "s3://b/k",
		"gcs://b":        "gs://b/",
		"gs://b/a%20b/c": "gs://b/a%20b/c",
		"abfs://c@a.dfs.core.windows.net/K.blob.x":  "abfss://c@a.dfs.core.windows.net/K.blob.x",
		"wasbs://c@A.blob.core.usgovcloudapi.net/k": "abfss://c@a.dfs.core.usgovcloudapi.net/k",
		"hdfs://host/k": "hdfs://host/k",
	}) {
		if got := storage.Canonical(location); got != want {
			t.Errorf("%s became %s, want %s", location, got, want)
		}
	}
}

func TestBadPropertiesAreRefusedBeforeAnyRequest(t *testing.T) {
	endpoint := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was sent", r.URL) })
	const key = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	for _, c := range []struct {
		location string
		props    props
		want     string
	}{
		{"s3://b/k", props{"s3.sse.type": "aes"}, "use none, s3, kms"},
		{"s3://b/k", props{"s3.sse.key": "hunter2"}, "needs s3.sse.type"},
		{"s3://b/k", props{"s3.sse.type": "custom", "s3.sse.key": "hunter2"}, "32 bytes in base64"},
		{"s3://b/k", props{"s3.sse.type": "custom", "s3.sse.key": key, "s3.sse.md5": "x"}, "is not the MD5"},
		{"s3://b/k", props{"s3.acl": "mine"}, "bucket-owner-full-control"},
		{"s3://b/k", props{"s3.path-style-access": "yes"}, "use true or false"},
		{"s3://b/k", props{"client.assume-role.arn": "a", "client.assume-role.timeout-sec": "1h"}, "900 to 43200"},
		{"gs://b/k", props{"gcs.encryption-key": "hunter2"}, "not supported"},
		{"abfss://container/k", nil, "CONTAINER@ACCOUNT"},
		{azureRoot, props{"adls.connection-string": "BlobEndpoint=" + endpoint + ";AccountKey=hunter2!"}, "not base64"},
		{azureRoot, props{"adls.connection-string": "BlobEndpoint=::;SharedAccessSignature=sig=hunter2"}, "malformed"},
		{"ftp://host/k", nil, "gs://BUCKET"},
	} {
		all := props{"s3.endpoint": endpoint, "gcs.service.host": endpoint}
		maps.Copy(all, c.props)
		if err := newStorage(t, all).Write(t.Context(), c.location, nil); !says(err, c.want) {
			t.Errorf("%s with %v gave %v", c.location, c.props, err)
		}
	}
}

func TestSignIn(t *testing.T) {
	var got string
	endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
		signed, _, _ := strings.Cut(r.Header.Get("Authorization"), ":")
		got = strings.TrimSpace(r.URL.Query().Get("sig") + signed + " " + r.Header.Get("X-Goog-User-Project"))
		_, _ = w.Write([]byte("x"))
	})
	t.Setenv("STORAGE_EMULATOR_HOST", strings.TrimPrefix(endpoint, "http://"))
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "BlobEndpoint="+endpoint)
	t.Setenv("AZURE_STORAGE_ACCOUNT", "lab")
	t.Setenv("AZURE_STORAGE_SAS_TOKEN", "?sig=env")
	const host = ".lab.dfs.core.windows.net"
	for _, c := range []struct {
		location string
		props    props
		want     string
	}{
		{"gs://b/k", nil, ""},
		{"gs://b/k", props{"gcs.oauth2.token": "t", "gcs.user-project": "p"}, "Bearer t p"},
		{azureRoot, nil, "env"},
		{azureRoot, props{"adls.sas-token" + host: "sig=s", "adls.account-key": "a2V5"}, "s"},
		{"wasbs://lake@lab.blob.core.windows.net/k", props{"adls.sas-token.lab.blob.core.windows.net": "sig=s"}, "s"},
		{azureRoot, props{"adls.token": "t"}, "Bearer t"},
		{azureRoot, props{"adls.auth.shared-key.account.name": "lab", "adls.auth.shared-key.account.key": "a2V5"}, "SharedKey lab"},
		{azureRoot, props{"adls.connection-string" + host: "AccountName=lab;AccountKey=a2V5;"}, "SharedKey lab"},
		{azureRoot, props{"adls.connection-string" + host: endpoint + "?sig=s"}, "s"},
		// What is meant for another account is passed over.
		{azureRoot, props{"adls.sas-token.other.dfs.core.windows.net": "sig=s"}, "env"},
		{azureRoot, props{"adls.account-name": "other", "adls.account-key": "a2V5"}, "env"},
		{azureRoot, props{"adls.connection-string": "AccountName=other;AccountKey=a2V5"}, "env"},
	} {
		got = "no request"
		if _, err := newStorage(t, c.props).Read(t.Context(), c.location); err != nil || got != c.want {
			t.Errorf("%s with %v signed in as %q (%v), want %q", c.location, c.props, got, err, c.want)
		}
	}
}

func TestAnEmptyPartitionsFolderGoesFromAzure(t *testing.T) {
	server := newBlobs()
	s := inCloud(t, azureRoot, serve(t, server.azure), azureProps)
	s.put(t, "day=1/email=bob/file", "")
	check(t, s.Remove(t.Context(), s.put(t, "day=1/email=ada/file", ""), s.put(t, "day=2/email=ada/file", "")))
	left, _ := server.page("root/", "")
	if strings.Join(left, " ") != "root/day=1 root/day=1/email=bob root/day=1/email=bob/file" {
		t.Errorf("what is left is %q", left)
	}
}

func TestNoTokenGoesToADomainThatIsNotAzures(t *testing.T) {
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so that nothing is sent, whatever the client makes of the location
	_, err := newStorage(t, props{"adls.token": "hunter2"}).Read(ctx, "abfss://c@a.dfs.invalid/k")
	if !says(err, "invalid is not a domain of Azure's") {
		t.Errorf("got %v", err)
	}
}
