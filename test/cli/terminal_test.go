//go:build linux || darwin

package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

const ctrlC, ctrlD, ctrlZ, up = "\x03", "\x04", "\x1a", "\x1b[A"

func (s *scene) create(path, data string) {
	_, err := s.client.CreateWithParents(s.Context(), path, []byte(data))
	must(s, err)
}

func (s *scene) bash() *process {
	p := s.startOnTerminal("PS1='bash> ' exec bash --norc --noprofile")
	p.expect("bash> ")
	return p
}

func TestOutputOnATerminal(t *testing.T) {
	sideBySide(t, map[string]func(*scene){
		"nothing steers it": func(s *scene) {
			s.create("/a/b\u202ec", "\x1b]0;title\a\u009b\xff\r\nline")
			p := s.startOnTerminal(`n=$(printf '/a/b\342\200\256c'); coordd get $n; coordd get $n --json; coordd ls /a; coordd ls -l /a
				coordd tree -d /a; coordd find /a; coordd stat $n; coordd acl -r /a; coordd export /a; coordd create $n; coordd locks $n
				coordd create -s /a/x- "$(printf '\033[2J')"; coordd locks /a; echo finished`)
			p.expect(`\x1b]0;title\a\u009b\xff\r`+"\r\nline\r\n", `b\u202ec`, `\x1b[2J`, "finished")
			if shown := p.shown(); strings.ContainsAny(shown, "\x1b\a\u009b\u202e") || !utf8.ValidString(shown) {
				s.Errorf("raw characters in %q", shown)
			}
		},
		"a password is asked for": func(s *scene) {
			p := s.startOnTerminal("exec coordd create /mine --user amy --acl auth::r")
			p.expect("Password of amy: ")
			p.press("s3cret\r")
			p.wantExit(0)
			s.start("COORDD_PASSWORD=s3cret coordd get /mine --user amy").wantExit(0)
		},
		"bash completes paths": func(s *scene) {
			const library = "/usr/share/bash-completion/bash_completion"
			if _, err := os.Stat(library); err != nil {
				s.Skip("bash-completion is not installed")
			}
			s.create("/app/config", "found it")
			p := s.bash()
			p.press(". " + library + "; . <(coordd completion bash); echo loaded$?\r")
			p.expect("loaded0", "bash> ")
			p.press("coordd get /ap\tc\t\r")
			p.expect("found it")
		},
	})
}

func TestShellOnATerminal(t *testing.T) {
	sideBySide(t, map[string]func(*scene){
		"completion": func(s *scene) {
			s.create("/app/two words", "found it")
			s.create("/app/twice", "")
			p := s.startOnTerminal("exec coordd shell")
			p.expect("coordd /> ")
			p.press("cd a\t\r")
			p.expect("coordd /app> ")
			p.press("ge\ttwo\t--js\t\r")
			p.expect(`"data":"found it"`, "coordd /app> ")
			p.press("get tw\t\t")
			p.expect("twice", `two\ words`)
			p.press(ctrlC)
			p.expect("^C", "coordd /app> ")
			p.press(ctrlD)
			p.wantExit(0)
		},
		"history": func(s *scene) {
			s.env = append(s.env, "COORDD_HISTORY=history")
			p := s.startOnTerminal("exec coordd shell")
			p.expect("coordd /> ")
			p.press("create -s /n\r")
			p.expect("/n00", "coordd /> ")
			p.press(" create /secret hidden\r")
			p.expect("\n/secret", "coordd /> ")
			p.press(ctrlD)
			p.wantExit(0)
			if info, err := os.Stat(filepath.Join(s.dir, "history")); err != nil || info.Mode() != 0o600 || s.read("history") != "create -s /n\n" {
				s.Fatalf("history %q, %v, %v", s.read("history"), info, err)
			}
			p = s.startOnTerminal("exec coordd shell")
			p.expect("coordd /> ")
			p.press(up + "\r")
			p.expect("/n0000000002")
		},
		"errors, interrupts and a lost session do not end it": func(s *scene) {
			p := s.startOnTerminal("exec coordd shell")
			p.expect("coordd /> ")
			for range 2 {
				p.press("watch /a\r")
				p.expect("Watching /a")
				p.press(ctrlC)
				p.expect("coordd /> ")
			}
			p.press("create -e /here\r")
			p.expect("\n/here", "coordd /> ")
			stat, err := s.client.Stat(s.Context(), "/here")
			must(s, err)
			p.press("watch /a\r")
			p.expect("Watching /a")
			must(s, s.server.ExpireSession(stat.EphemeralOwner))
			p.expect("session expired", "coordd /> ")
			p.press("get /here\r")
			p.expect("This is a new one", "does not exist", "coordd /> ")
			p.press("exit\r")
			p.wantExit(0)
		},
	})
}

func TestLockOnATerminal(t *testing.T) {
	const asks = `echo asking; read answer; echo "got $answer"`
	sideBySide(t, map[string]func(*scene){
		"the command has it, and then the script again": func(s *scene) {
			s.write("asks", asks)
			p := s.startOnTerminal("coordd lock /lock -- sh asks; sh asks")
			p.expect("asking")
			p.press(ctrlZ)
			p.expect("^Z")
			p.press("one\r")
			p.expect("got one", "asking")
			p.press("two\r")
			p.expect("got two")
			p.wantExit(0)
		},
		"in a pipeline, it is given when needed": func(s *scene) {
			s.write("asks", asks)
			p := s.bash()
			p.press("echo | coordd lock /lock -- sh -c 'sh asks < /dev/tty' | cat\r")
			p.expect("asking")
			p.press("one\r")
			p.expect("got one", "bash> ")
		},
		"in the background, it waits for fg": func(s *scene) {
			s.write("asks", asks)
			p := s.bash()
			p.press("coordd lock /lock -- sh asks &\r")
			p.expect("asking")
			p.press("fg\r")
			p.expect("sh asks")
			p.press("one\r")
			p.expect("got one", "bash> ")
		},
		"a shell under the lock has job control": func(s *scene) {
			p := s.bash()
			p.press("coordd lock /lock -- env PS1=inner'> ' bash --norc\r")
			p.expect("inner> ")
			p.press("sh -c 'echo run$0; exec sleep 60' ning\r")
			p.expect("running")
			p.press(ctrlC)
			p.expect("inner> ")
			p.press("exit 3\r")
			p.expect("bash> ")
			p.press("echo code $?\r")
			p.expect("code 3")
		},
		"Ctrl-C ends a loop around it": func(s *scene) {
			s.write("asks", asks)
			s.write("loop", "while :; do coordd lock /lock -- sh asks; done")
			p := s.bash()
			p.press("bash loop\r")
			p.expect("asking")
			p.press(ctrlC)
			p.expect("bash> ")
			s.untilContenders(0)
		},
		"a command that is killed does not leave it raw": func(s *scene) {
			p := s.startOnTerminal(`before=$(stty -g); coordd lock /lock -- sh -c 'stty raw -echo; echo raw; sleep 60'
				echo "code $?"; [ "$before" = "$(stty -g)" ]`)
			p.expect("raw")
			must(s, s.client.Delete(s.Context(), s.untilContenders(1)[0].Path, -1))
			p.expect("code 123")
			p.wantExit(0)
		},
	})
}
