package manual

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/config"
)

// A schema is as much of a JSON Schema as config.Schema uses.
type schema struct {
	Description, Pattern string
	Type                 any // a name, or a list of them
	Enum, Required       []string
	Minimum, Maximum     *int
	AnyOf                []*schema
	Items                *schema
	Properties           map[string]*schema
	Values               *schema `json:"additionalProperties"` // of a map by name
}

// UnmarshalJSON takes the schema false for an empty one.
func (s *schema) UnmarshalJSON(data []byte) error {
	if string(data) == "false" {
		return nil
	}
	type plain schema
	return json.Unmarshal(data, (*plain)(s))
}

// mapping finds the schema that has keys, which may be inside a list or a map, and returns its path too.
func (s *schema) mapping(path string) (*schema, string) {
	switch {
	case s.Properties != nil:
		return s, path
	case s.Values != nil:
		return s.Values.mapping(path + ".NAME")
	case s.AnyOf != nil:
		return s.AnyOf[len(s.AnyOf)-1].mapping(path)
	}
	return nil, ""
}

func (s *schema) typeName() string {
	switch {
	case s.Properties != nil:
		return "keys"
	case s.Values != nil:
		return "map of " + s.Values.typeName()
	case s.Items != nil:
		return "list of " + s.Items.typeName()
	case s.AnyOf != nil && s.AnyOf[0].Pattern != "":
		return "duration"
	case s.AnyOf != nil && s.AnyOf[1].Properties != nil && s.AnyOf[0].Items == nil:
		return s.AnyOf[0].typeName() + ", or keys"
	case s.AnyOf != nil:
		return s.AnyOf[0].typeName()
	case s.Enum != nil:
		return "`" + strings.Join(s.Enum, "` / `") + "`"
	case s.Type == "boolean":
		return "boolean"
	case s.Maximum != nil:
		return fmt.Sprintf("integer (%d to %d)", *s.Minimum, *s.Maximum)
	case s.Minimum != nil:
		return "number"
	}
	return "text"
}

// A keySection is one mapping of the policy file.
type keySection struct {
	*schema
	path, about string
}

func (s keySection) link(text string) string {
	return fmt.Sprintf("[%s](#%s)", text, notInAnchor.ReplaceAllString(strings.ToLower(s.path), ""))
}

// within reports whether other has every key of s, with the same meaning.
func (s keySection) within(other *schema) bool {
	for name, key := range s.Properties {
		if !reflect.DeepEqual(key, other.Properties[name]) {
			return false
		}
	}
	return true
}

// keysReference has a table for each mapping of the policy's schema. Keys that several
// mappings share are described in the outermost, so it goes through them level by level.
func keysReference(t *testing.T) string {
	root := new(schema)
	if err := json.Unmarshal(config.Schema(), root); err != nil {
		t.Fatal(err)
	}
	sections, texts := []keySection{{schema: root}}, map[string]string{}
	for i := 0; i < len(sections); i++ {
		section, keys := sections[i], maps.Clone(sections[i].Properties)
		text := fmt.Sprintf("\n## %s\n\n%s", cmp.Or(section.path, "The top level"), section.about)
		for _, earlier := range sections[:i] {
			if earlier.within(section.schema) {
				maps.DeleteFunc(keys, func(name string, _ *schema) bool { return earlier.Properties[name] != nil })
				text += "It also takes the keys of " + earlier.link("`"+earlier.path+"`") + ".\n\n"
			}
		}
		text += "| Key | Type | Default | Meaning |\n|---|---|---|---|\n"
		for _, name := range slices.Sorted(maps.Keys(keys)) {
			key, path := keys[name], strings.TrimPrefix(section.path+"."+name, ".")
			if key.Description == "" || i == 0 && !pageName.MatchString(key.Description) {
				t.Errorf("the key %s needs a description, which at the top level names the page that explains it", path)
			}
			meaning, fallback := meaningAndDefault(key, slices.Contains(section.Required, name))
			kind := key.typeName()
			if inner, path := key.mapping(path); inner != nil {
				same := slices.IndexFunc(sections, func(s keySection) bool {
					return reflect.DeepEqual(s.Properties, inner.Properties)
				})
				if same < 0 {
					same = len(sections)
					sections = append(sections, keySection{inner, path, explainedIn(key.Description, section.about)})
				}
				kind = strings.Replace(kind, "keys", sections[same].link("keys"), 1)
			}
			text += fmt.Sprintf("| `%s` | %s | %s | %s |\n", name, kind, fallback, meaning)
		}
		texts[section.path] = text
	}
	var page strings.Builder
	for _, path := range slices.Sorted(maps.Keys(texts)) {
		page.WriteString(texts[path])
	}
	return page.String()
}

func meaningAndDefault(key *schema, required bool) (meaning, fallback string) {
	meaning, fallback, _ = strings.Cut(key.Description, " Default: ")
	switch {
	case required:
		fallback = "required"
	case key.Type == "boolean":
		fallback = cmp.Or(fallback, "`false`")
	}
	return linkPages(meaning), strings.TrimSuffix(fallback, ".")
}

// explainedIn points to the page that a mapping's description names, or else to its parent's.
func explainedIn(description, inherited string) string {
	if page := pageName.FindString(description); page != "" {
		return linkPages("These keys are explained in " + page + ".\n\n")
	}
	return inherited
}
