"""A failing test whose name and output would be markup, if a report let them."""

HOSTILE_TEXT = "</script><!--<img src=x onerror=document.title='taken'>]]>&\"\t\x1b[2J\n\n# é"
HOSTILE_SUITE = {
    "pytest.ini": (
        "[pytest]\ndisable_test_id_escaping_and_forfeit_all_rights_to_community_support = true"
    ),
    "=sum_test.py": (
        "import pytest\n"
        f"@pytest.mark.parametrize('text', [{HOSTILE_TEXT!r}])\n"
        "def test_it(text):\n"
        "    print(text)\n"
        "    raise ValueError(text + '\\ud800')\n"
    ),
}
