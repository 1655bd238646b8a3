package secret

import (
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func inEnvironment(environ []string) *Set {
	return NewSet(Marks("", InEnvironment(environ)))
}

func mask(t testing.TB, s *Set, text string) string {
	t.Helper()
	var out strings.Builder
	m := s.Masker(&out)
	if _, err := io.WriteString(m, text); err != nil {
		t.Fatal(err)
	}
	if err := m.End(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// filler stands for the random part of a token, which is put together here so that no scanner takes this file for a leak.
const filler = "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"

func TestMask(t *testing.T) {
	secrets := inEnvironment([]string{
		`DB_PASSWORD=p"a<ss w\rd`, "my_api_key=hunter2hunter2", "DATABASE_URL=postgres://u:s3cr3t-pw@db/x", "DEPLOY_KEY=first line\nsecond line",
		"PWD=/home/user", "GIT_AUTHOR_NAME=Someone", "MAX_OUTPUT_TOKENS=320000", "SSH_AUTH_SOCK=/run/agent", "USE_TOKEN=true",
	})
	key := "-----BEGIN RSA PRIVATE" + " KEY-----"
	for text, want := range map[string]string{
		"key sk-ant-api03-" + filler + " end":          "key [masked] end",
		`a\nsk-proj-` + filler + `\n`:                  `a\n[masked]\n`,
		"\x1b[32msk-" + filler:                         "\x1b[32m[masked]",
		"ghp_" + filler + ",github_pat_" + filler:      "[masked],[masked]",
		"AKIA" + "ABCDEFGH01234567 AIza" + filler:      "[masked] [masked]",
		"xoxb-" + filler + " npm_" + filler:            "[masked] [masked]",
		"eyJ" + filler + "." + filler + "." + filler:   "[masked]",
		"https://me:opensesame@host/x":                 "https://me:[masked]@host/x",
		"Authorization: Bearer " + filler:              "Authorization: Bearer [masked]",
		"authorization: Basic dXNlcjpwYXNz":            "authorization: Basic [masked]",
		"AWS_SECRET_ACCESS_KEY=" + filler + " ls":      "AWS_SECRET_ACCESS_KEY=[masked] ls",
		`{\"apiKey\": \"` + filler + `\"}`:             `{\"apiKey\": \"[masked]\"}`,
		key + "\nMIIE\nvQ==\n-----END RSA":             key + "\n[masked]\n-----END RSA",
		key + `\nMIIE\nvQ==\n-----END RSA`:             key + `\n[masked]\n-----END RSA`,
		`p"a<ss w\rd p%22a%3Css+w%5Crd`:                "[masked] [masked]",
		"xhunter2hunter2x, s3cr3t-pw and second line.": "x[masked]x, [masked] and [masked].",
		"token=hunter2hunter2!":                        "token=[masked]",

		"/home/user Someone 320000 /run/agent true":    "",
		"the task-that-has-a-very-long-name-indeed":    "",
		`{"input_tokens":123456789,"token":123456789}`: "",
		"token := lexer.NextToken()":                   "",
		"http://localhost:8080/a@b \xff\x00":           "",
	} {
		if want == "" {
			want = text
		}
		if got := mask(t, secrets, text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestMaskedJSONStaysValid(t *testing.T) {
	const value = `p"a<ss w\rd`
	inner, _ := json.Marshal([]string{value, "password=" + filler})
	outer, _ := json.Marshal([]string{value, string(inner)})
	var got []string
	if err := json.Unmarshal([]byte(mask(t, inEnvironment([]string{"A_SECRET=" + value}), string(outer))), &got); err != nil {
		t.Fatal(err)
	}
	if got[0] != "[masked]" || got[1] != `["[masked]","password=[masked]"]` {
		t.Errorf("got %q", got)
	}
}

func TestMaskAcrossTheBuffersEdge(t *testing.T) {
	t.Parallel()
	secrets := inEnvironment([]string{"A_TOKEN=opensesame"})
	const text, want = "opensesame Bearer " + filler + " task-" + filler, "[masked] Bearer [masked] task-" + filler
	for _, edge := range []int{bufferSize + secrets.reach, bufferSize + 2*secrets.reach} {
		for before := edge - 64; before <= edge; before++ {
			head, tail := strings.Repeat(".", before), strings.Repeat(".", 2*secrets.reach)
			if got := mask(t, secrets, head+text+tail); got != head+want+tail {
				t.Fatalf("after %d bytes: %q", before, strings.Trim(got, "."))
			}
		}
	}
}

func TestMaskWhatCopiedFilesHold(t *testing.T) {
	files := fstest.MapFS{}
	for name, content := range map[string]string{
		".env": "\ufeffFIRST=g7Hq2LmP\r\n# OLD_TOKEN=retired-value\nNOTE=\"line one is s3cr3t!\\nand so is #2!\"\nPHRASE=correct horse battery staple\n" +
			"DB_PASSWORD=postgres\nGREEK_KEY=κλειδί/λ\nCONN=Server=db;Pwd=in-a-string;\nHOOK=https://chat.example/in/" + filler + "\n" +
			"MODE=production\nHOST=db.internal.example\nOUT=/var/tmp/build/cache\nFLAGS=--max-old-space-size=4096\nDB=shop_test\nUSE_AUTH=true\nTOKEN_LIFE=3600000\n",
		"config/database.yml":       "test:\n  adapter: postgresql\n  password: yaml-value # ours\n  description: what the tests connect to\n",
		"config/master.key":         "onlyletters\n",
		"settings.xml":              "<server><password>xml-value</password></server>",
		"wp-config.php":             "define('DB_PASSWORD', 'php value');",
		".npmrc":                    "//registry.example/:_authToken=npmrc-value",
		".netrc":                    "machine m login me password netrc-value",
		"node_modules/lexer/all.js": "token = nextToken",
	} {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	found, err := InFiles(files, append(slices.Collect(maps.Keys(files)), "gone"))
	if err != nil {
		t.Fatal(err)
	}
	secrets := NewSet(Marks("repo", found))
	for _, value := range []string{
		"g7Hq2LmP", "retired-value", "line one is s3cr3t!", "and so is #2!", "correct horse battery staple", "correct%20horse%20battery%20staple",
		`\u03ba\u03bb\u03b5\u03b9\u03b4\u03af/\u03bb`, `κλειδί\\/λ`, "in-a-string", "https://chat.example/in/" + filler,
		"yaml-value", "onlyletters", "xml-value", "php value", "npmrc-value", "netrc-value",
	} {
		if got := mask(t, secrets, "<"+value+">"); got != "<[masked]>" {
			t.Errorf("%q became %q", value, got)
		}
	}
	if got := mask(t, secrets, "https://chat.example/in/"+filler[:30]+"…"); strings.Contains(got, filler[5:21]) {
		t.Errorf("a key that was cut short became %q", got)
	}
	const harmless = "postgres postgresql production db.internal.example /var/tmp/build/cache --max-old-space-size=4096 shop_test " +
		"USE_AUTH=true 3600000 what the tests connect to nextToken"
	if got := mask(t, secrets, harmless+" DB_PASSWORD=postgres"); got != harmless+" DB_PASSWORD=[masked]" {
		t.Errorf("got %q", got)
	}
}
