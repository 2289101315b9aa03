package config

import "reflect"

// checkFilePreview checks a preview that has no server to ask, and says what a host's own tool leaves in a file.
func (c *checker) checkFilePreview(path []string, server Server, tool Tool) {
	p := *tool.Preview
	switch {
	case !server.Intents:
		c.fail(path, "the preview names no tool", "add tool:, with a read of the same server")
	case p.After == "" && p.Edits == "", !reflect.DeepEqual(p, Preview{After: p.After, Edits: p.Edits}):
		c.fail(path, "with intents: true writehold reads the file itself, so a preview takes only after or edits",
			"write it like preview: {after: args.content}")
	case tool.Files == nil:
		c.fail(path, "the preview does not know which file the tool writes", "add a line such as files: [file_path]")
	}
}
