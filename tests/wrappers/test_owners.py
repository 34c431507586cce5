"""A file can hold the lines of several pods or processes."""

from logs import SCHEDULER, log, sample
from stores import ingested, sizes, table
from wrapping import WRAPPERS, each_line


def test_interleaved_pods_are_separate_runs():
    pods = {
        "a/kube-apiserver": sample(2),
        "b/kube-apiserver": sample(3),
        "c/kube-scheduler": SCHEDULER,
    }
    tagged = [
        (n, f"[pod/{pod}] {line}\n")
        for pod, text in pods.items()
        for n, line in enumerate(text.splitlines())
    ]
    assert sizes(ingested("".join(line for _, line in sorted(tagged)))) == [152, 177]


def test_journal_opens_a_run_for_each_pid_and_keeps_all_of_k3s():
    def journal(program, text):
        return each_line(lambda line, t: f"{t:%b %d %H:%M:%S} n1 {program}: {line}")(text)

    first = 'time="x" level=info msg="Running kube-apiserver"\n' + log(
        (9, "Version: v1.30.3"), pid=8
    )
    text = "-- Logs begin at Thu 2026-05-28 --\n" + journal("k3s[8]", first) + "-- Reboot --\n"
    text += journal("kubelet[5]", SCHEDULER) + journal(
        "k3s[9]", log((60, "x"), version=None, pid=9)
    )
    assert sizes(ingested(text)) == [1, 5]


def test_journal_that_left_out_long_messages_says_so():
    text = WRAPPERS["journal-json"](log()) + '{"__REALTIME_TIMESTAMP":"1","MESSAGE":null}\n'
    assert "--all" in table(ingested(text), "sources")["reason"].item()
