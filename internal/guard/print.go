package guard

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
)

// printer covers the programs whose output often names the targets of another.
func printer(name string) func(call) result {
	switch name {
	case "echo":
		return call.echo
	case "printf":
		return call.printf
	case "pwd":
		return func(c call) result { return prints(c.dir + "\n") }
	case "dirname", "basename", "realpath":
		return call.pathPart
	case "cat", "sort", "uniq":
		return call.cat
	case "head", "tail":
		return call.head
	case "cut":
		return call.cut
	case "tr":
		return call.tr
	case "ls":
		return call.ls
	case "awk":
		return call.awk
	case "grep", "egrep", "fgrep", "rg":
		return call.grep
	}
	return nil
}

func (c call) echo() result {
	args := c.words[1:]
	for len(args) > 0 && slices.Contains([]string{"-n", "-e", "-E"}, args[0]) {
		args = args[1:]
	}
	return result{out: strings.Join(args, " ") + "\n", status: succeeds}
}

func (c call) printf() result {
	// A width could ask for any amount of memory, and no list of names needs one.
	if len(c.words) < 2 || strings.Count(c.words[1], "%") != strings.Count(c.words[1], "%s") {
		return unseen()
	}
	var out strings.Builder
	for args := c.words[2:]; out.Len() < maxScript; {
		text, used, err := expand.Format(&expand.Config{}, c.words[1], args)
		if err != nil {
			break
		}
		out.WriteString(text)
		if args = skip(args, used); used == 0 || len(args) == 0 {
			return prints(out.String())
		}
	}
	return unseen()
}

func (c call) pathPart() result {
	o := parse(c.words[1:], "")
	path := o.operand(0, unknown)
	switch {
	case !known(path) || len(o.values) > 0:
		return unseen()
	case c.name() == "dirname":
		return prints(filepath.Dir(strings.TrimSuffix(path, "/")) + "\n")
	case c.name() == "basename":
		return prints(strings.TrimSuffix(filepath.Base(path), o.operand(1, "")) + "\n")
	}
	return prints(filepath.Clean(c.abs(path)) + "\n")
}

// text is what a filter reads: its files, or else standard input.
func (c call) text(files []string) string {
	if len(files) == 0 {
		return c.in.text
	}
	var all result
	for _, file := range files {
		all.then(prints(c.contents(file)))
	}
	return all.out
}

func (c call) cat() result {
	o := parse(c.words[1:], "o k t output key")
	if c.name() == "sort" && o.has("o", "output") {
		c.write(Write, o.value("o", "output"))
		return result{}
	}
	text := c.text(o.operands)
	delete(o.values, "u")
	switch {
	case len(o.values) > 0:
		return unseen()
	case c.name() == "sort":
		return listing(slices.Sorted(slices.Values(records(text))), false)
	}
	return prints(text)
}

func (c call) head() result {
	o := parse(c.words[1:], "n lines")
	count := o.value("n", "lines")
	if count == "" && len(c.words) > 1 {
		count = strings.TrimPrefix(c.words[1], "-")
	}
	n, err := strconv.Atoi(count)
	text := c.text(o.operands)
	if err != nil || n < 0 || !known(text) {
		return unseen()
	}
	lines := records(text)
	switch {
	case c.name() == "head":
		return listing(lines[:min(n, len(lines))], false)
	case count[0] == '+':
		return listing(skip(lines, max(0, n-1)), false)
	}
	return listing(skip(lines, max(0, len(lines)-n)), false)
}

// mapLines is a filter that rewrites each line of a listing.
func (c call) mapLines(rewrite func(line string) string) result {
	if !known(c.in.text) {
		return unseen()
	}
	lines := records(c.in.text)
	for i, line := range lines {
		lines[i] = rewrite(line)
	}
	return listing(lines, false)
}

// cut knows the forms that take the front off each line, or pick one field: -c4- and -d: -f1.
func (c call) cut() result {
	o := parse(c.words[1:], "c b d f")
	start, toEnd := strings.CutSuffix(o.value("c", "b", "f"), "-")
	from, err := strconv.Atoi(start)
	if err != nil || toEnd == o.has("f") || from < 1 || len(o.operands) > 0 {
		return unseen()
	}
	return c.mapLines(func(line string) string {
		if toEnd {
			return line[min(from-1, len(line)):]
		}
		return options{operands: strings.Split(line, cmp.Or(o.value("d"), "\t"))}.operand(from-1, "")
	})
}

// substitute knows the one script of sed's that takes the front off each line: s/^…//.
func (c call) substitute(o options) result {
	front, starts := strings.CutPrefix(o.operand(0, ""), "s/^")
	front, ends := strings.CutSuffix(front, "//")
	if !starts || !ends || len(o.operands) > 1 || len(o.values) > 0 {
		return unseen()
	}
	re, err := regexp.Compile("^" + fromBasic(front))
	if err != nil {
		return unseen()
	}
	return c.mapLines(func(line string) string { return re.ReplaceAllString(line, "") })
}

// tr knows the forms that change what stands between the names of a list.
func (c call) tr() result {
	separators := map[string]string{`\n`: "\n", `\0`: "\x00", " ": " "}
	if len(c.words) != 3 || separators[c.words[1]] == "" || separators[c.words[2]] == "" {
		return unseen()
	}
	return prints(strings.ReplaceAll(c.in.text, separators[c.words[1]], separators[c.words[2]]))
}

func (c call) ls() result {
	o := parse(c.words[1:], "")
	delete(o.values, "1")
	dir := c.abs(o.operand(0, "."))
	if len(o.values) > 0 || !known(dir) || !c.mayList() {
		return unseen()
	}
	if len(o.operands) > 1 || !c.isDir(dir) {
		return listing(slices.DeleteFunc(o.operands, func(word string) bool { return c.isDir(c.abs(word)) }), false)
	}
	var names []string
	entries, _ := c.readDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return listing(names, false)
}

// awk knows editing in place, and the one program that picks a column: /pattern/ {print $N}.
func (c call) awk() result {
	o := parseLeading(c.words[1:], "i v F f include")
	if o.value("i", "include") == "inplace" {
		if !o.has("f") {
			o.operands = skip(o.operands, 1)
		}
		c.writeAll(Write, o.operands)
		return result{}
	}
	c.opaque = c.opaque || o.has("f") || strings.Contains(o.operand(0, ""), ">") || strings.Contains(o.operand(0, ""), "system")
	if len(o.values) > 0 || len(o.operands) != 1 || !known(c.in.text) {
		return unseen()
	}
	parts := regexp.MustCompile(`^\s*(?:/([^/]*)/)?\s*\{\s*print\s*\$([1-9]|NF)\s*;?\s*\}\s*$`).FindStringSubmatch(o.operands[0])
	if parts == nil {
		return unseen()
	}
	filter, err := regexp.Compile(parts[1])
	if err != nil {
		return unseen()
	}
	var column []string
	for _, line := range records(c.in.text) {
		fields := strings.Fields(line)
		n, err := strconv.Atoi(parts[2])
		if err != nil {
			n = len(fields)
		}
		if n > 0 && n <= len(fields) && filter.MatchString(line) {
			column = append(column, fields[n-1])
		}
	}
	return listing(column, false)
}
