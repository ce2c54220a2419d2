package storage_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// blobs stands in for the bucket "lake" in GCS, or in an Azure account with a hierarchical namespace.
// The same suite runs against those clouds' emulators in lab_test.go.
type blobs struct {
	mu      sync.Mutex
	files   map[string]blob
	pending map[string][]byte // GCS's uploads by name, or Azure's blocks by id
	writes  int
}

type blob struct {
	data     []byte
	version  string
	isFolder bool
}

func newBlobs() *blobs { return &blobs{files: map[string]blob{}, pending: map[string][]byte{}} }

func (b *blobs) store(name string, data []byte) {
	b.writes++
	b.files[name] = blob{data: data, version: strconv.Itoa(b.writes)}
}

func (b *blobs) plant(location string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.store(strings.SplitN(location, "/", 4)[3], nil)
}

func (b *blobs) unfinished() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.pending)
}

// page returns some names with a prefix that come after another name, and the name to go on after.
func (b *blobs) page(prefix, after string) (names []string, next string) {
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		if len(names) == 500 {
			return names, names[499]
		}
		if strings.HasPrefix(name, prefix) && name > after {
			names = append(names, name)
		}
	}
	return names, ""
}

// answer runs a handler under the lock, and does all its traffic outside.
func (b *blobs) answer(
	w http.ResponseWriter,
	r *http.Request,
	handle func(http.ResponseWriter, *http.Request, []byte),
) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	reply := httptest.NewRecorder()
	b.mu.Lock()
	handle(reply, r, body)
	b.mu.Unlock()
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

func (b *blobs) gcs(w http.ResponseWriter, r *http.Request)   { b.answer(w, r, b.answerGCS) }
func (b *blobs) azure(w http.ResponseWriter, r *http.Request) { b.answer(w, r, b.answerAzure) }

func (b *blobs) describe(name string) map[string]string {
	return map[string]string{
		"name":    name,
		"size":    fmt.Sprint(len(b.files[name].data)),
		"updated": time.Now().Format(time.RFC3339),
	}
}

func (b *blobs) answerGCS(w http.ResponseWriter, r *http.Request, body []byte) {
	query := r.URL.Query()
	name, isObject := strings.CutPrefix(r.URL.Path, "/storage/v1/b/lake/o/")
	file, exists := b.files[name]
	switch {
	case r.URL.Path == "/session":
		b.resume(w, r, body)
	case !strings.Contains(r.URL.Path, "/b/lake/o"):
		http.Error(
			w,
			`{"error": {"code": 404, "message": "The specified bucket does not exist."}}`,
			http.StatusNotFound,
		)
	case query.Get("uploadType") == "resumable":
		b.pending[query.Get("name")] = nil
		w.Header().Set("Location", "http://"+r.Host+"/session?upload_id=hunter2&"+r.URL.RawQuery)
	case query.Get("uploadType") == "multipart":
		_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		parts := multipart.NewReader(bytes.NewReader(body), params["boundary"])
		var object struct{ Name string }
		part, _ := parts.NextPart()
		_ = json.NewDecoder(part).Decode(&object)
		want := query.Get("ifGenerationMatch")
		if want != "" && strings.TrimPrefix(want, "0") != b.files[object.Name].version {
			w.WriteHeader(http.StatusPreconditionFailed)
			return
		}
		part, _ = parts.NextPart()
		data, _ := io.ReadAll(part)
		b.store(object.Name, data)
		_ = json.NewEncoder(w).Encode(b.describe(object.Name))
	case !isObject:
		names, next := b.page(query.Get("prefix"), query.Get("pageToken"))
		var items []map[string]string
		for _, name := range names {
			items = append(items, b.describe(name))
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"items": items, "nextPageToken": next})
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		delete(b.files, name)
	case query.Get("alt") == "media":
		w.Header().Set("X-Goog-Generation", file.version)
		http.ServeContent(w, r, "", time.Now(), bytes.NewReader(file.data))
	default:
		_ = json.NewEncoder(w).Encode(b.describe(name))
	}
}

// resume follows the rules of GCS's resumable uploads.
func (b *blobs) resume(w http.ResponseWriter, r *http.Request, body []byte) {
	name := r.URL.Query().Get("name")
	span, total, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Content-Range"), "bytes "), "/")
	start, _, _ := strings.Cut(span, "-")
	from, _ := strconv.Atoi(start)
	data, open := b.pending[name]
	switch {
	case !open:
		_ = json.NewEncoder(w).Encode(b.describe(name))
	case r.Method == http.MethodDelete:
		delete(b.pending, name)
		w.WriteHeader(499)
	case from > len(data) || total == "*" && len(body)%(256<<10) != 0:
		w.WriteHeader(http.StatusBadRequest)
	default:
		data = append(data, body[min(len(body), len(data)-from):]...)
		if b.pending[name] = data; total != strconv.Itoa(len(data)) {
			w.Header().Set("Range", fmt.Sprint("bytes=0-", len(data)-1))
			w.WriteHeader(http.StatusPermanentRedirect)
			return
		}
		delete(b.pending, name)
		b.store(name, data)
		_ = json.NewEncoder(w).Encode(b.describe(name))
	}
}

func refuseAzure(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
}

func (b *blobs) answerAzure(w http.ResponseWriter, r *http.Request, body []byte) {
	query := r.URL.Query()
	container, name, _ := strings.Cut(r.URL.Path[1:], "/")
	file, exists := b.files[name]
	switch match := r.Header.Get("If-Match"); {
	case container != "lake":
		refuseAzure(w, http.StatusNotFound, "ContainerNotFound")
	case query.Get("comp") == "list":
		b.listAzure(w, query.Get("prefix"), query.Get("marker"))
	case query.Get("comp") == "block":
		b.pending[query.Get("blockid")] = body
		w.WriteHeader(http.StatusCreated)
	case exists && r.Header.Get("If-None-Match") == "*":
		refuseAzure(w, http.StatusConflict, "BlobAlreadyExists")
	case match != "" && match != file.version:
		refuseAzure(w, http.StatusPreconditionFailed, "ConditionNotMet")
	case r.Method == http.MethodPut:
		if list := (struct{ Latest []string }{}); query.Get("comp") == "blocklist" &&
			xml.Unmarshal(body, &list) == nil {
			body = nil
			for _, id := range list.Latest {
				body = append(body, b.pending[id]...)
			}
		}
		b.store(name, body)
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			b.files[folder] = blob{isFolder: true}
		}
		w.WriteHeader(http.StatusCreated)
	case !exists:
		refuseAzure(w, http.StatusNotFound, "BlobNotFound")
	case r.Method == http.MethodDelete:
		if inside, _ := b.page(name+"/", ""); inside != nil {
			refuseAzure(w, http.StatusConflict, "DirectoryIsNotEmpty")
			return
		}
		delete(b.files, name)
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Etag", file.version)
		w.Header().Set("X-Ms-Meta-Hdi_isfolder", fmt.Sprint(file.isFolder))
		r.Header.Set("Range", r.Header.Get("X-Ms-Range"))
		http.ServeContent(w, r, "", time.Now(), bytes.NewReader(file.data))
	}
}

func (b *blobs) listAzure(w http.ResponseWriter, prefix, marker string) {
	type item struct {
		Name     string
		Size     int    `xml:"Properties>Content-Length"`
		Modified string `xml:"Properties>Last-Modified"`
		IsFolder bool   `xml:"Metadata>hdi_isfolder"`
	}
	var page struct {
		XMLName    xml.Name `xml:"EnumerationResults"`
		Items      []item   `xml:"Blobs>Blob"`
		NextMarker string
	}
	var names []string
	names, page.NextMarker = b.page(prefix, marker)
	for _, name := range names {
		file := b.files[name]
		page.Items = append(
			page.Items,
			item{name, len(file.data), time.Now().UTC().Format(http.TimeFormat), file.isFolder},
		)
	}
	_ = xml.NewEncoder(w).Encode(page)
}
