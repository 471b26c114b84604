"""The manual's own example, run as it is printed."""

import re

from tests.support.processes import ROOT, Up, trunkline


def test_a_new_specialist_takes_under_thirty_lines_and_one_entry(tmp_path):
    page = (ROOT / "docs/kit.md").read_text()
    code, fleet_file = (
        re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("python", "yaml")
    )
    assert code.count("\n") < 30
    (tmp_path / "shipping.py").write_text(code)
    (tmp_path / "trunkline.yaml").write_text(fleet_file)
    with Up(tmp_path, "trunkline.yaml") as fleet:
        as_alice = ("--as", "alice", "--data", fleet.data)
        asked = trunkline("ask", "how much is express shipping?", *as_alice, input="78701\n")
        assert (asked.returncode, "price: '14.90'" in asked.stdout) == (0, True), asked.stdout
        assert "#W1000001" in trunkline("ask", "show my orders", *as_alice).stdout


def test_every_link_between_pages_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text())
    ]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []
