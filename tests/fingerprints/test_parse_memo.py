from chessmill.fingerprints import code as fingerprint


def test_a_remembered_parse_is_used_only_for_the_same_content(tmp_path, monkeypatch):
    parsed, parse = [], fingerprint._parse
    monkeypatch.setattr(fingerprint, "_parse", lambda source, *rest: parsed.append(source) or parse(source, *rest))

    def in_a_new_process(text):
        (tmp_path / "net.py").write_text(text)
        monkeypatch.setattr(fingerprint, "_PARSED", {})
        with fingerprint.remembering_parses(tmp_path / "memo"):
            return fingerprint._read("mine.net", tmp_path / "net.py")

    first = in_a_new_process("from . import a")
    assert in_a_new_process("from . import a") == first and len(parsed) == 1
    assert in_a_new_process("from . import b")[1] == {"mine", "mine.b"}
    next((tmp_path / "memo").iterdir()).write_text("{cut")
    assert in_a_new_process("from . import a") == first and len(parsed) == 3
