# SPDX-License-Identifier: BSD-3-Clause
"""Turns txgen's --help into its man page or into docs/txgen-options.md.

usage: manual.py TXGEN OUTPUT.1|OUTPUT.md
"""
import pathlib
import re
import subprocess
import sys

MAN_HEAD = r""".\" SPDX-License-Identifier: BSD-3-Clause
.TH TXGEN 1 "" coldwire "User Commands"
.nh
.ad l
.SH NAME
txgen \- send traffic through coldwire and report what it cost the sender
.SH SYNOPSIS
{usage}
.SH DESCRIPTION
txgen sends TCP, UDP or recorded frames, and reports throughput, round trips, loss and the cycles
that the sender spent. By default it drives a software NIC, and needs no root, hugepages or card.
Nothing measured on that model predicts a card.
.PP
SIGINT, SIGTERM and SIGHUP end a run early, with a report."""

MAN_TAIL = """.SH SEE ALSO
.BR coldwire\\-run (1),
.BR iperf3 (1),
.BR sockperf (1).
.PP
The manual starts at txgen.md, in coldwire's docs folder or in
/usr/share/doc/libcoldwire\\-dev/docs."""

MARKDOWN_HEAD = """\
<!-- Made from `txgen --help`. To make it again: ninja -C build txgen-options -->
# txgen's options

    {usage}

`txgen --help` and `man txgen` show the same list. [txgen.md](txgen.md) explains how to use it.

An option cannot be abbreviated, or repeated with another value. One that does not apply to the
command or the port is refused, and so are the ambiguous units `mb` and `Mb`."""


def sections_of(help_text):
    """Maps each heading to its entries, as (term, text)."""
    return {heading: [(term, " ".join(text.split())) for term, text
                      in re.findall(r"^  (\S+(?: \S+)*)(.*(?:\n   .*)*)", body, re.M)]
            for heading, body in re.findall(r"^(\S.*):\n((?: .*\n)+)", help_text, re.M)}


def roff(text):
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def man_page(usage, sections):
    yield MAN_HEAD.format(usage=roff(usage))
    in_options = False
    for heading, entries in sections.items():
        has_options = entries[0][0].startswith("-")
        if has_options and not in_options:
            yield ".SH OPTIONS"
        in_options = has_options
        yield f".SS {heading}" if has_options else f".SH {heading.upper()}"
        for term, text in entries:
            yield f".TP\n\\fB{roff(term)}\\fP\n{roff(text)}"
    yield MAN_TAIL


def table_row(term, text):
    meaning, default = re.fullmatch(r"(.*?)(?: \(default: (.*)\))?", text).groups("")
    cells = [re.sub(r"(?<!\S)(--?[A-Za-z][\w=-]*)", r"`\1`", cell) for cell in (meaning, default)]
    return [cell.replace("|", r"\|") for cell in (f"`{term}`", *cells)]


def markdown(usage, sections):
    yield MARKDOWN_HEAD.format(usage=usage)
    for heading, entries in sections.items():
        if heading == "Examples":
            continue
        rows = [table_row(*entry) for entry in entries]
        columns = 3 if any(row[2] for row in rows) else 2
        yield f"\n## {heading}\n"
        for row in (["", "Meaning", "Default"], ["---"] * 3, *rows):
            yield f"| {' | '.join(row[:columns])} |"


def main(txgen, output):
    help_text = subprocess.check_output([txgen, "--help"], text=True)
    usage = re.search(r"^Usage: (.*)", help_text, re.M)[1]
    write = markdown if output.endswith(".md") else man_page
    pathlib.Path(output).write_text("\n".join(write(usage, sections_of(help_text))) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
