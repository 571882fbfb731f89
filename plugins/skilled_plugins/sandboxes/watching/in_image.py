"""Watching files in a sandbox that runs an image. It takes Perl, which every Debian and Ubuntu image has."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from skilled_plugins.sandboxes.watching import FIRST_USE

# It leaves a process that does nothing but hold the watches. The control is that opening a file ends its watch.
_BEGIN = """use Config;
my %calls = (x86_64 => [294, 254], aarch64 => [26, 27]);
my ($init, $add) = @{$calls{(split /-/, $Config{archname})[0]} or exit};
my ($mask, $folder, @paths) = @ARGV;
my $queue = syscall($init, 0);
sub add { my $path = "$folder/$_[0]"; my $watch = syscall($add, $queue, $path, 0 + $mask); $watch > 0 ? $watch : exit }
my $control = add($paths[0]);
open(my $file, "<", "$folder/$paths[0]") or exit;
my @watches = map { add($_) } @paths;
exit if $watches[0] == $control;
close $file;
defined(my $holder = fork) or exit;
if ($holder) { print "/proc/$holder/fdinfo/$queue @watches\\n"; exit }
$0 = "skilled-watch"; chdir "/"; setpgrp; close STDIN; close STDOUT; close STDERR; sleep"""

Shell = Callable[[str], Sequence[str]]
"""Runs a script, and gives the words that it printed."""


@dataclass(frozen=True)
class ImageWatch:
    """The watches on some files, for as long as the process that holds them lives."""

    report: str
    """A script that prints the kernel's list of the watches that have not ended."""
    watches: dict[str, int]

    @classmethod
    def begin(cls, shell: Shell, folder: str, paths: Sequence[str]) -> "ImageWatch | None":
        """None if the image has no Perl, or its kernel does not show what is opened."""
        command = shlex.join(["perl", "-e", _BEGIN, str(FIRST_USE), folder, *paths])
        if len(words := shell(f"{command} </dev/null; true")) != len(paths) + 1:
            return None
        watch = cls(f"cat {shlex.quote(words[0])}; true", dict(zip(paths, map(int, words[1:]), strict=True)))
        return watch if watch.untouched(shell(watch.report)) == list(paths) else None

    def untouched(self, reported: Sequence[str]) -> list[str] | None:
        """From the words that `report` printed. There are none if the process has been killed."""
        left = {int(word.removeprefix("wd:"), 16) for word in reported if word.startswith("wd:")}
        return [path for path, watch in self.watches.items() if watch in left] if reported else None
