package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/singerlake/singerlake/iceberg"
	"github.com/singerlake/singerlake/internal/cli/program"
	"github.com/singerlake/singerlake/internal/wire/naming"
	"github.com/singerlake/singerlake/writer"
)

// renamed reports on a rename.
type renamed struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Stream string `json:"stream,omitempty"`
	// Followed is set if the settings send the stream to the new name.
	Followed bool `json:"settings_follow"`
}

func (r renamed) rows() [][]string { return [][]string{{"TABLE", "NEW NAME"}, {r.From, r.To}} }

func (l *lake) alterName(ctx context.Context, arg, name string, yes bool) error {
	found := l.find(ctx, arg)
	if found.id == (iceberg.Ident{}) {
		return found.err
	}
	from, to := found.id, iceberg.Ident{Namespace: found.id.Namespace, Name: name}
	if isQualified(name) {
		to = l.ident(name)
	}
	// A load cleans the name that the settings give it, so it could never find a table with another.
	if clean := naming.Clean(to.Name); clean != to.Name {
		return program.Usagef("--name is %q; use lower-case letters, digits and underscores, such as %s", name, clean)
	}
	if to.Namespace != strings.TrimSpace(to.Namespace) {
		return program.Usagef("--name is %q, whose namespace has a space at one end", name)
	}
	t, err := l.catalog.Rename(ctx, from, to, true)
	if errors.Is(err, iceberg.ErrNoTable) {
		return cmp.Or(found.err, err)
	}
	if err != nil {
		return fmt.Errorf("rename %s: %w", from, err)
	}
	report := renamed{From: from.String(), To: to.String(), Stream: t.Property(iceberg.PropStream)}
	report.Followed = l.explainRename(t, to)
	if !l.dryRun {
		if err := l.rename(ctx, from, to, t.Property(iceberg.PropTap), yes); err != nil {
			return fmt.Errorf("rename %s: %w", from, err)
		}
	}
	return l.report(report, func(out *page) { out.table(report.rows()) })
}

func (l *lake) rename(ctx context.Context, from, to iceberg.Ident, tap string, yes bool) error {
	if !yes {
		err := l.ask(program.Printable(fmt.Sprintf("Rename %s to %s?", from, to)), "nothing was changed")
		if err != nil {
			return err
		}
	}
	release, err := l.lockTap(ctx, l.catalog, from.Namespace, tap)
	if err != nil {
		return err
	}
	defer release()
	l.Log.Status("renaming " + from.String())
	_, err = l.catalog.Rename(context.WithoutCancel(ctx), from, to, false)
	return err
}

// explainRename says what the next load and replay will do, and reports whether the settings follow the table.
func (l *lake) explainRename(t *iceberg.Table, to iceberg.Ident) bool {
	stream := t.Property(iceberg.PropStream)
	if stream == "" {
		l.Log.Info("tap-iceberg names this table's stream after the table; rename its bookmark in the state too, " +
			"or the next replay sends all rows again")
		return false
	}
	next := l.tableFor(stream)
	if next == to {
		l.Log.Info(
			fmt.Sprintf("the next load of the stream %q goes to %s, and a replay keeps its bookmark", stream, to),
		)
		return true
	}
	cure := "table: " + to.Name
	if to.Namespace != next.Namespace {
		cure += fmt.Sprintf(" and namespace: %q", to.Namespace)
	}
	l.Log.Warn(fmt.Sprintf("the settings send the stream %q to %s, so its next load would start a new table there, "+
		"with only the rows after its bookmark. To go on loading into %s, set %s in the stream's entry under streams. "+
		"A replay then keeps its stream name and its bookmark", stream, next, to, cure))
	return false
}

// tableFor returns the table that the settings name for a stream.
func (l *lake) tableFor(stream string) iceberg.Ident {
	var entry writer.Stream
	entries := l.settings.Writer.Streams
	if at := slices.IndexFunc(entries, func(s writer.Stream) bool {
		matches, _ := path.Match(s.Name, stream)
		return matches || s.Name == stream
	}); at >= 0 {
		entry = entries[at]
	}
	return iceberg.Ident{
		Namespace: cmp.Or(entry.Namespace, l.settings.Namespace()),
		Name:      naming.Clean(cmp.Or(entry.Table, stream)),
	}
}
