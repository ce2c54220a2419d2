// Package rebuild makes tables of what lies in storage: metadata that the catalog lacks, Parquet
// files that lost their metadata, and lakes of Singer files.
package rebuild

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/singerlake/singerlake/catalog"
	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/storage"
)

// Discovery is a table in storage that the catalog lacked.
type Discovery struct {
	Table    string `json:"table"`
	Location string `json:"location"`
	// Metadata is the file that was registered. It is empty if none was, and Reason then says why.
	Metadata string `json:"metadata,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// PassedOver has a line for each newer metadata file that is not sound.
	PassedOver []string `json:"passed_over,omitempty"`
}

// DiscoverOptions say where to look.
type DiscoverOptions struct {
	Folder string
	// Namespace takes the tables that lie directly in Warehouse. Others get their parent folder's name.
	Warehouse, Namespace string
	DryRun               bool
	Progress             func(done, total int)
}

type crawler struct {
	catalog *catalog.Catalog
	DiscoverOptions
	sizes     map[string]int64
	locations map[string]map[string]bool // of each namespace's tables
}

// Discover registers the Iceberg tables under a folder that the catalog lacks, or whose entry
// points at lost metadata.
func Discover(ctx context.Context, c *catalog.Catalog, o DiscoverOptions) ([]Discovery, error) {
	objects, err := c.Storage().List(ctx, o.Folder)
	if err != nil {
		return nil, err
	}
	cr := &crawler{c, o, map[string]int64{}, map[string]map[string]bool{}}
	byTable := map[string][]storage.Object{}
	for _, object := range objects {
		cr.sizes[object.Location] = object.Size
		if root, ok := strings.CutSuffix(object.Location, "/metadata/"+path.Base(object.Location)); ok && iceberg.MetadataVersion(object.Location) >= 0 {
			byTable[root] = append(byTable[root], object)
		}
	}
	found := []Discovery{}
	for i, root := range slices.Sorted(maps.Keys(byTable)) {
		o.Progress(i, len(byTable))
		d, lacking, err := cr.visit(ctx, root, byTable[root])
		if ctx.Err() != nil {
			return found, ctx.Err()
		}
		if err != nil {
			d.Metadata, d.Reason = "", err.Error()
		}
		if lacking || err != nil {
			found = append(found, d)
		}
	}
	return found, nil
}

// uniqueSuffix is what Trino adds to a table's folder.
var uniqueSuffix = regexp.MustCompile(`-[0-9a-f]{32}$`)

func (cr *crawler) identOf(root string) iceberg.Ident {
	parent := strings.TrimSuffix(root, "/"+path.Base(root))
	id := iceberg.Ident{Namespace: strings.TrimSuffix(path.Base(parent), ".db"), Name: uniqueSuffix.ReplaceAllString(path.Base(root), "")}
	if parent == cr.Warehouse || parent == cr.catalog.Folder(cr.Namespace) {
		id.Namespace = cr.Namespace
	}
	return id
}

func (cr *crawler) visit(ctx context.Context, root string, candidates []storage.Object) (d Discovery, lacking bool, err error) {
	id := cr.identOf(root)
	d = Discovery{Table: id.String(), Location: root}
	existing, err := cr.catalog.Table(ctx, id)
	lost := errors.Is(err, catalog.ErrLostMetadata)
	if err == nil && storage.Canonical(existing.Location()) == root || err != nil && !lost && !errors.Is(err, catalog.ErrNoTable) {
		return d, false, err
	}
	// Two entries for one table would each delete the other's files.
	if renamed, err := cr.isRegistered(ctx, id.Namespace, root); renamed || err != nil {
		return d, false, err
	}
	if existing != nil {
		return d, true, fmt.Errorf("the catalog has another table of that name, at %s", existing.Location())
	}
	head, err := cr.newestSound(ctx, id, root, candidates, &d)
	if err != nil {
		return d, true, err
	}
	if d.Metadata = head.Location; cr.DryRun {
		return d, true, nil
	}
	if lost {
		if err := cr.catalog.Unregister(ctx, id); err != nil {
			return d, true, err
		}
	}
	return d, true, cr.catalog.Register(ctx, id, head)
}

func (cr *crawler) isRegistered(ctx context.Context, namespace, root string) (bool, error) {
	if cr.locations[namespace] == nil {
		names, err := cr.catalog.Tables(ctx, namespace)
		if err != nil && !errors.Is(err, catalog.ErrNoNamespace) {
			return false, err
		}
		locations := make([]string, len(names))
		if err := cr.catalog.EachTable(ctx, namespace, names, func(i int, t *iceberg.Table, err error) error {
			if err == nil {
				locations[i] = storage.Canonical(t.Location())
			}
			return nil
		}); err != nil {
			return false, err
		}
		cr.locations[namespace] = map[string]bool{}
		for _, location := range locations {
			cr.locations[namespace][location] = true
		}
	}
	return cr.locations[namespace][root], nil
}

func (cr *crawler) read(ctx context.Context, location string) (*iceberg.Head, error) {
	text, err := cr.catalog.Storage().Read(ctx, location)
	if err != nil {
		return nil, err
	}
	return iceberg.ParseHead(text, location)
}

// newestSound goes by the number in a file's name. A table that was made again in the same folder
// starts its numbers anew, so the last written file has a say too.
func (cr *crawler) newestSound(ctx context.Context, id iceberg.Ident, root string, candidates []storage.Object, d *Discovery) (*iceberg.Head, error) {
	byTime := func(a, b storage.Object) int { return a.Modified.Compare(b.Modified) }
	latest, _ := cr.read(ctx, slices.MaxFunc(candidates, byTime).Location) // if damaged, it is reported below
	slices.SortFunc(candidates, func(a, b storage.Object) int {
		return cmp.Or(iceberg.MetadataVersion(b.Location)-iceberg.MetadataVersion(a.Location), byTime(b, a))
	})
	for _, candidate := range candidates {
		head, err := cr.read(ctx, candidate.Location)
		if err == nil && latest != nil && head.Metadata.TableUUID() != latest.Metadata.TableUUID() && head.Metadata.LastUpdatedMillis() < latest.Metadata.LastUpdatedMillis() {
			continue
		}
		if err == nil && storage.Canonical(strings.TrimSuffix(head.Metadata.Location(), "/")) != root {
			return nil, fmt.Errorf("its metadata refers to files in %s, so it was moved or copied; move it back, or run singerlake recover", head.Metadata.Location())
		}
		if err == nil {
			err = cr.checkWhole(ctx, iceberg.NewTable(id, head, nil, cr.catalog.Storage(), nil))
		}
		if err == nil {
			return head, nil
		}
		d.PassedOver = append(d.PassedOver, fmt.Sprintf("%s: %s", path.Base(candidate.Location), err))
	}
	return nil, errors.New("none of its metadata files is sound; run singerlake recover")
}

// checkWhole makes sure that the current snapshot has all of its files.
func (cr *crawler) checkWhole(ctx context.Context, t *iceberg.Table) error {
	files, err := t.Files(ctx, t.Current())
	if err != nil {
		return err
	}
	for _, f := range slices.Concat(files.Data, files.Deletes) {
		size, listed := cr.sizes[storage.Canonical(f.Path)]
		if !listed {
			object, err := t.Storage.Stat(ctx, f.Path)
			if size = object.Size; err != nil {
				return err
			}
		}
		if size != f.Size {
			return fmt.Errorf("%s has %d of its %d bytes", f.Path, size, f.Size)
		}
	}
	return nil
}
