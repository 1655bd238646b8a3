package setup

import (
	"slices"
	"strings"
)

// excludeMark stands before each line that Init adds, so that Deinit leaves the user's own.
const excludeMark = "# added by oarlock init"

// exclude adds files to git's exclude file. One that ends without a line break still does afterwards.
func exclude(content []byte, names []string) []byte {
	text := string(content)
	for _, name := range names {
		if slices.Contains(strings.Fields(text), "/"+name) {
			continue
		}
		entry := excludeMark + "\n/" + name
		if text == "" || strings.HasSuffix(text, "\n") {
			text += entry + "\n"
		} else {
			text += "\n" + entry
		}
	}
	return []byte(text)
}

func unexclude(content []byte, names []string) []byte {
	if content == nil {
		return nil
	}
	text := string(content)
	for _, name := range names {
		entry := excludeMark + "\n/" + name
		text = strings.TrimSuffix(strings.ReplaceAll(text, entry+"\n", ""), "\n"+entry)
	}
	return []byte(text)
}
