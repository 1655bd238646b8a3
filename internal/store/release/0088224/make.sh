#!/bin/bash
# Makes the files in testdata again, with the release that this folder is named after.
# It needs Linux, Go, git, sqlite3 and GNU tar.
set -euo pipefail
umask 022

here=$(cd "$(dirname "$0")" && pwd)
root=/tmp/oarlock-pinned # the test puts its own folder in place of this one

if [ "${OARLOCK_TEST_WORLD-}" != $root ]; then
	mkdir $root
	trap 'rm -rf $root' EXIT
	mkdir $root/{source,bin,home,repo,tmp}
	git -C "$(git -C "$here" rev-parse --show-toplevel)" archive "$(basename "$here")" | tar -x -C $root/source
	go build -C $root/source -trimpath -tags=failpoints -o $root/bin/oarlock ./cmd/oarlock
	ln -s oarlock $root/bin/claude
	env -i PATH=$root/bin:/usr/bin:/bin HOME=$root/home OARLOCK_HOME=$root/state TMPDIR=$root/tmp \
		GIT_CONFIG_NOSYSTEM=1 LANG=C.UTF-8 TZ=UTC OARLOCK_TEST_WORLD=$root bash "$here/make.sh" </dev/null
	exit
fi

# power_cut ends all that this script has started. All are stopped first, so that none records another's death.
power_cut() {
	local signal environ pid
	for signal in STOP STOP KILL; do
		for environ in $(grep -lsxzF OARLOCK_TEST_WORLD=$root /proc/[0-9]*/environ); do
			pid=${environ//[^0-9]/}
			[ "$pid" = $$ ] || kill -$signal "$pid" 2>/dev/null || true
		done
	done
	wait
}
trap power_cut EXIT

fails() { if "$@"; then echo "did not fail: $*" >&2 && exit 1; fi; }
eventually() {
	for _ in $(seq 1200); do eval "$1" && return || sleep 0.1; done
	echo "gave up waiting for: $1" >&2 && exit 1
}
has_status() { eventually "oarlock show $1 --json | grep '^  \"status\": \"$2\"' >/dev/null"; }

# Every command of the scene calls "step NAME", which notes the call in ~/steps. It hangs or fails if it was told
# to, by files that are not archived, so all of it succeeds when the test resumes it.
cat >~/step <<'END'
echo "$1" >>"$HOME/steps"
if [ -e "$TMPDIR/hang-$1" ]; then touch "$TMPDIR/reached-$1"; sleep 600; fi
if [ -e "$TMPDIR/fail-$1" ]; then echo "$1 is broken"; exit 3; fi
END
step='sh "$HOME/step"'
hang() { touch "$TMPDIR/hang-$1"; }
fail() { touch "$TMPDIR/fail-$1"; }
reached() { eventually "test -e $TMPDIR/reached-$1"; }

mkdir -p ~/.config/oarlock
printf 'keepAwake: false\nnotifications: false\nautoGC: false\nminFree: 1MiB\n' >~/.config/oarlock/config.yaml
printf '[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n' >~/.gitconfig

cd $root/repo
git init -q --template=
git init -q --template= --bare ../origin.git
git remote add origin $root/origin.git
echo '# shop' >README.md
echo 'version 1' >deps.lock
printf '.env\ndeps\n.claude\n' >.gitignore
echo 'TOKEN=copied-secret' >.env
cat >.oarlock.yaml <<END
copy: [.env]
setup: echo installed >>deps && echo 'touched by setup' >deps.lock
verify: $step "\$OARLOCK_RUN-verify"
env: {GREETING: hello, PORT: "\${OARLOCK_PORT}"}
END
git add -A
git commit -qm Start
git push -qu origin main

### A worktree job whose worktree gc has taken. It comes first, since gc would take the others' too.

oarlock start --name tree-collected --worktree -- 'echo done >tree-collected.txt'
oarlock wait tree-collected
oarlock gc --older-than 0s

### Plain jobs

# job NAME STATUS ARGUMENT... starts a job that calls the step NAME, and takes it to that status.
job() {
	local name=$1 status=$2
	shift 2
	case $status in
	failed) fail "$name" ;;
	stopped | lost | running) hang "$name" ;;
	esac
	oarlock start --name "$name" "$@"
	case $status in
	running) reached "$name" ;;
	stopped) reached "$name" && oarlock stop "$name" ;;
	lost) reached "$name" && kill -KILL $(oarlock show "$name" --json | sed -nE 's/^  "(shimPid|pid)": ([0-9]+),/\2/p' | tac) ;;
	esac
	has_status "$name" "$status"
}
statuses='succeeded failed stopped lost running'

for status in $statuses; do
	job plain-$status $status --timeout 1h --max-log 1MiB -- sh -c "echo \"\$1\"; $step \$0" plain-$status 'two words'
done
oarlock keep plain-succeeded

### Agent jobs. A resumed conversation goes on after @next; one that starts over does not get there.

for status in succeeded stopped lost running; do
	job agent-$status $status --agent claude --model small --allow shell --budget 5 "@cost 0.25
@sh $step agent-$status
@say First turn.
@next
@say Second turn."
done
job agent-failed failed --agent claude $'@cost 0.5\n@fail The model broke.\n@next\n@say Second turn.'

### Worktree jobs. Each leaves one file before its step and one after it.

work() { echo "test -e $1.first || test -e \$HOME/$1.began || echo first >$1.first; touch \$HOME/$1.began; $step $1 && echo \$GREETING \$(cat deps) \$(grep -c TOKEN .env) \${PORT:+port} >$1.txt"; }
for status in $statuses; do
	job tree-$status $status --worktree -- "$(work tree-$status)"
done
for name in tree-landed tree-pushed tree-landing; do
	job $name succeeded --worktree -- "$(work $name)"
done
job tree-agent succeeded --worktree --agent claude $'@write tree-agent.txt done\n@cost 0.125\n@say Wrote it.'
# Only the record of what was copied keeps this job's .env out of its seal.
job tree-unignoring running --worktree -- "$step tree-unignoring && git add -f .env && echo done >tree-unignoring.txt"

### Runs

# plan NAME [KEYS] writes a plan in which an agent's task, b, stands between two commands, and prints its path.
plan() {
	cat >"$TMPDIR/$1.yaml" <<END
name: $1
${2-}
tasks:
  - id: a
    run: $step $1-a && echo done >$1-a.txt
  - id: b
    needs: [a]
    agent: worker
    attempts: 2
    writes: [$1-b.*]
    proof: $step $1-proof && test -s $1-b.txt
    prompt: |
      @cost 0.25
      @write $1-b.first first
      @sh $step $1-b
      ${3-@write $1-b.txt done}
      @say First turn.
      @next
      @sh date +%N >$1-b.again
      @write $1-b.txt resumed
      @say Second turn.
  - id: c
    needs: [b]
    run: $step $1-c && cat $1-b.txt >$1-c.txt
agents:
  worker: {kind: claude, allow: shell}
END
	echo "$TMPDIR/$1.yaml"
}

oarlock run "$(plan run-succeeded 'budget: 10')"
oarlock run "$(plan run-landed)"
oarlock run "$(plan run-pushed)"
oarlock start --name run-single --agent claude --proof 'test -s run-single.txt' '@write run-single.txt done'
oarlock wait run-single

fail run-failed-proof
fails oarlock run "$(plan run-failed)"

fail run-opened-proof
fails oarlock run "$(plan run-opened)"
echo 'by hand' >"$(oarlock open run-opened/b)/run-opened-b.txt"

fail run-halted-verify
fails oarlock run "$(plan run-halted)"

hang run-stopped-b
oarlock run -d "$(plan run-stopped)"
reached run-stopped-b
oarlock stop run-stopped

hang run-working-b
oarlock run -d "$(plan run-working 'after: run-succeeded')"
reached run-working-b

hang run-verifying-verify
oarlock run -d "$(plan run-verifying)"
reached run-verifying-verify

OARLOCK_FAILPOINT=run.move-recorded:1 oarlock run -d "$(plan run-moving)"
has_status run-moving interrupted

### Landings. The last is cut off in its verify, and main stays where it then was.

oarlock land tree-landed
oarlock land run-landed
oarlock land tree-pushed --push --branch review/tree
oarlock land run-pushed --push --branch review/run
hang tree-landing-verify
oarlock land tree-landing &
reached tree-landing-verify
sqlite3 $root/state/oarlock.db "SELECT journal ->> '$.candidate.commit' FROM land_journals WHERE journal -> 'verify' NOT NULL" >~/candidate

### Agents that were started by hand, with claims, notes, mail and rescue copies

hooks=
for event in SessionStart SessionEnd UserPromptSubmit PreToolUse PostToolUse Stop; do
	hooks+="${hooks:+,}\"$event\": [{\"hooks\": [{\"command\": \"oarlock hook claude\"}]}]"
done
# agent FD CONVERSATION starts a session, to which "tell FD REQUEST" speaks.
agent() {
	mkfifo "$TMPDIR/$1".{in,out}
	claude --session-id "$2" --settings "{\"hooks\": {$hooks}}" <"$TMPDIR/$1.in" >"$TMPDIR/$1.out" &
	eval "exec $1>$TMPDIR/$1.in 1$1<$TMPDIR/$1.out"
	tell "$1" '{"Hook": "SessionStart", "Fields": {"source": "startup"}}'
}
tell() {
	echo "$2" >&"$1"
	read -r -u "1$1" reply
	grep -q '"Denied":"".*"Status":0' <<<"$reply" || { echo "$2: $reply" >&2 && exit 1; }
}
name_of() { sqlite3 $root/state/oarlock.db "SELECT name FROM agents WHERE conversation = '$1'"; }

agent 3 conversation-writer
agent 4 conversation-reader
agent 5 conversation-gone
writer=$(name_of conversation-writer) reader=$(name_of conversation-reader)
tell 3 '{"Shell": "oarlock doing Drafting the notes && oarlock claim docs/ && oarlock note The cache is innocent."}'
tell 3 '{"Write": "draft.txt", "Content": "the first draft\n"}'
tell 3 '{"Write": "kept.txt", "Content": "uncommitted\n"}'
rm draft.txt
tell 5 '{"Shell": "oarlock note Gone home. && oarlock send you Read by the person."}'
tell 5 '{"Hook": "SessionEnd", "Fields": {"reason": "other"}}'
oarlock inbox
oarlock send "$reader" 'Read by the agent.'
tell 4 '{"Hook": "UserPromptSubmit", "Fields": {"prompt": "Review the notes"}}'
tell 4 '{"Shell": "oarlock send you Unread by the person. && oarlock ask you Drop v1?"}'
tell 3 "{\"Shell\": \"oarlock send $reader Unread by the agent.\"}"
oarlock claim mine.txt

### A usage limit. It comes last, since it holds every later agent, and it outlasts the test's life.

oarlock run -d "$(plan run-waiting '' '@limit 876000h')"
has_status run-waiting waiting
job agent-waiting waiting --agent claude '@say Second turn.'
job tree-waiting waiting --worktree --agent claude '@write tree-waiting.txt done'

### The machine dies, and starts again with another boot id.

power_cut
cd $root
db=state/oarlock.db
{
	sqlite3 $db .dump
	for pragma in user_version journal_mode; do echo "PRAGMA $pragma = $(sqlite3 $db "PRAGMA $pragma");"; done
} | sed "s/$(cat /proc/sys/kernel/random/boot_id)/an-earlier-boot/g; s/$(stat -Lc %i /proc/self/ns/pid)/1/g" >store.sql
rm -f $db $db-wal $db-shm
date -u +%FT%T.%3NZ >died
tar -c --format=posix --pax-option=delete=atime,delete=ctime --owner=0 --group=0 --numeric-owner --sort=name \
	--exclude='reserve.*' died store.sql home repo origin.git state | gzip -9n >"$here/testdata/home.tar.gz"
sqlite3 $db <store.sql

### What the release says of it all. No command here changes more than any read does.

cd repo
ask() {
	echo "-- $* --"
	oarlock --json "$@" | sed -E 's/"machine": ?"[^"]*"/"machine": "host"/'
}
{
	ask jobs
	ask runs
	ask agents --ended
	ask status
	for name in run-{succeeded,failed,opened,stopped,working,waiting}/b run-{halted,verifying,moving}/a; do ask show $name; done
	for name in run-succeeded run-failed/b tree-succeeded tree-collected; do ask diff $name; done
	ask logs plain-failed
	ask logs agent-succeeded --raw
	ask notes "$writer"
	ask inbox --peek --read
	ask rescue draft.txt
	ask keep
	ask events --type land
} | gzip -9n >"$here/testdata/answers.txtar.gz"
