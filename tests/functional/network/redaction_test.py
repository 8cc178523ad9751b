import pytest

from lanes.network.secrecy import with_digests
from lanes.redaction import shown_command, shown_url

URL = "https://api.example.test/a"


@pytest.mark.parametrize(
    "rest",
    [
        *(f"?a=1&{name}=hunter2" for name in ("appkey", "secretKey", "authorization", "jwt")),
        *(f"?{name}=hunter2&a=1" for name in ("passphrase", "sessionid", "user%5Bpassword%5D")),
        "?X-Amz-Signature=hunter2",
        "?code=hunter2hunter2hunter2",
        ";jsessionid=hunter2?a=1",
        "?next=https%3A%2F%2Fb.test%2F%3Ftoken%3Dhunter2",
        "?next=https://ann:hunter2@b.test/",
    ],
)
def test_what_is_not_shown_is_not_declared_either(rest):
    assert "hunter2" not in shown_url(URL + rest) + with_digests(URL + rest)
    assert with_digests(URL + rest) != with_digests(URL + rest.replace("hunter2", "hunter3"))


def test_other_parameters_stay():
    url = f"{URL};v=1?author=ann&keyword=tea&design=flat&code=DE&to=ann@b.test"
    assert shown_url(url) == with_digests(url) == url


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["curl", "-H", "X-Api-Key: hunter2", URL], f"curl -H X-Api-Key:*** {URL}"),
        (["db", "--password", "hunter2", "--port", "1"], "db --password *** --port 1"),
        (["sh", "-c", "db --token hunter2"], "sh -c db --token ***"),
        (["env", "TOKEN=hunter2", "redis://:hunter2@db/"], "env TOKEN=*** redis://db/"),
    ],
)
def test_a_command_line_is_shown_without_its_credentials(words, shown):
    assert shown_command(words) == shown
