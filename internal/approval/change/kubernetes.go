package change

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v4"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// ofKubernetes shows an object as a diff of its YAML, in which its owners wrote it.
func ofKubernetes(p preview.Preview, arguments wire.Object) (c *Change, shown []string, err error) {
	var k preview.Kubernetes
	if json.Unmarshal(p.Raw, &k) != nil {
		return nil, nil, errors.New("the object in the preview cannot be read")
	}
	// The path says all these again.
	shown = []string{"group", "version", "resource", "subresource", "namespace", "name", "dry_run", "request"}
	if len(arguments.Object("query")) == 0 {
		shown = append(shown, "query")
	}
	if k.Restores {
		shown = append(shown, "restores", "body", "query")
	}
	sides := wire.ObjectOf(p.Raw)
	before, after := sides.Get("before"), sides.Get("after")
	if k.After != nil && (k.DryRun || arguments.Get("unread") == nil) {
		shown = append(shown, "body", "encoded")
	}
	if k.Deleted != nil {
		return ofDeleted(k), shown, nil
	}
	if c, err = ofText(asYAML(before), asYAML(after)); err != nil {
		return nil, nil, err
	}
	switch {
	case k.Hidden:
		c.Summary = "Sets these fields"
		c.Notes = append(c.Notes, "The read credential may not get the object, so what it holds now is not shown.")
	case k.Before == nil && k.After == nil:
		c.Summary = "There is no such object now"
	case k.Before == nil:
		c.Summary, c.New = "A new object", true
	case k.After == nil:
		c.Summary = "Deletes this object"
	default:
		c.Summary = ofFields(before, after).Summary
	}
	if k.DryRun {
		c.Notes = append(c.Notes, "This is from the server's dry run.")
	} else if k.WhyNot != "" {
		c.Notes = append(c.Notes,
			"This is worked out from the request, without the server's defaults and admission webhooks.",
			"There is no dry run because "+strings.TrimSuffix(oneLine(k.WhyNot), ".")+".")
	}
	return c, shown, nil
}

func ofDeleted(k preview.Kubernetes) *Change {
	c := &Change{Kind: KindTable, Columns: []string{"resource", "name"}}
	for _, object := range k.Deleted {
		c.Rows = append(c.Rows, []string{oneLine(object[0]), oneLine(object[1])})
	}
	c.Summary = "Deletes " + phrase.Count(len(c.Rows), "object")
	if k.Before != nil {
		c.Summary = "Deletes the namespace and all that it holds"
		c.Notes = []string{"Only its workloads, services and volume claims are listed."}
	}
	if k.More {
		c.Notes = append(c.Notes, "There may be more than could be listed.")
	}
	return c
}

func asYAML(value wire.Value) string {
	if value.Kind() == 'n' {
		return ""
	}
	text, err := yaml.Dump(yamlNode(value), yaml.WithIndent(2), yaml.WithLineWidth(-1))
	if err != nil {
		return string(value) + "\n"
	}
	return string(text)
}

func yamlNode(value wire.Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: string(value)}
	switch value.Kind() {
	case '{':
		node = &yaml.Node{Kind: yaml.MappingNode}
		for _, m := range wire.ObjectOf(value) {
			node.Content = append(node.Content, yamlNode(wire.String(m.Name)), yamlNode(m.Value))
		}
	case '[':
		node = &yaml.Node{Kind: yaml.SequenceNode}
		items, _ := wire.ParseArray(value)
		for _, item := range items {
			node.Content = append(node.Content, yamlNode(item))
		}
	case '"':
		node.Value, _ = wire.Unquote(value)
		node.Tag = "!!str"
		if slices.Contains([]string{"y", "n", "yes", "no", "on", "off"}, strings.ToLower(node.Value)) {
			node.Style = yaml.SingleQuotedStyle // Kubernetes would read it as true or false
		}
	}
	return node
}
