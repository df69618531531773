import logging

from flatrank import InputError
from flatrank.pipeline.events import EventLog
from flatrank.pipeline.progress import ProgressDisplay


def test_reader_skips_a_torn_line_and_waits_for_an_incomplete_one(tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_bytes(b'{"kind": "sta\0\0\n{"kind": "stage"}\n{"kind": ')
    event_log = EventLog(path)
    assert event_log.read_new_events() == [{"kind": "stage"}]
    with path.open("ab") as file:
        file.write(b'"progress"}\n')
    assert event_log.read_new_events() == [{"kind": "progress"}]


def test_display_follows_stages_counts_messages_and_errors(tmp_path, caplog):
    event_log, display = EventLog(tmp_path / "events.jsonl"), ProgressDisplay(allows_bar=False)

    def show_event(kind, **fields):
        event_log.write_event(kind, **fields)
        display.show_events(event_log.read_new_events())
        return display.describe_progress()

    show_event("stage", name="simulate", completed_count=0, expected_count=50, unusable_counts={})
    assert show_event("stage", name="compile") == "Compiling"
    assert show_event("stage", name="simulate") == "Simulating: 0 of 50"
    assert show_event("progress", status_counts={"ok": 1}) == "Simulating: 1 of 50"
    text = show_event("progress", status_counts={"ok": 7, "fit_failed": 2})
    assert text.startswith("Simulating: 10 of 50 (2 fit_failed), about ")
    show_event("message", level=logging.WARNING, text="100% damaged")
    assert caplog.record_tuples[-1] == ("flatrank", logging.WARNING, "100% damaged")
    show_event("error", is_input_error=True, text="no such key")
    assert isinstance(display.error, InputError) and str(display.error) == "no such key"
