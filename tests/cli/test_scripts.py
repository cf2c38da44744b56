"""What scripts/setup.sh shows of a long command."""

import re

# Each line that is read moves Bash's clock on by ten seconds.
HURRIED = 'read() { builtin read "$@" && ((SECONDS += 10)); }'


def with_progress(cli, command, status=0):
    script = f'source "$0/scripts/setup.sh"; {HURRIED}; with_progress building sh -c "$1"'
    return cli("-euc", script, cli.root, command, program="bash", status=status)


def test_a_build_shows_how_far_it_is_and_nothing_else(cli):
    done = with_progress(cli, "echo '[ 42%] Building a.o'; echo '[100%] Linking a'")
    assert re.findall(r"building: (\d+)% after", done.stderr) == ["42", "100"]
    assert done.stdout == "" and "a.o" not in done.stderr


def test_a_failed_build_shows_its_output_and_keeps_its_status(cli):
    assert "no such file" in with_progress(cli, "echo no such file >&2; exit 3", status=3).stderr
