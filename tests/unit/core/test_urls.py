import pytest

from asbuilt.core.urls import is_allowed, split_url


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://Git.example/o/r.git/", ("https", "git.example", "o/r")),
        ("ssh://git@[::1]:22/o/r", ("ssh", "[::1]:22", "o/r")),
        ("git@Git.example:o/r.git", ("ssh", "git.example", "o/r")),
        ("oci://me:pw@charts.example:5000/a", ("oci", "charts.example:5000", "a")),
        ("/srv/r.git", ("file", "", "srv/r")),
        ("../r", None),
        ("ext::command", None),
        ("https://git.example:port/r", None),
        ("https://one.example\\@two.example/r", None),
    ],
)
def test_the_parts_of_an_address(text, expected):
    url = split_url(text)
    assert (url and (url.scheme, url.authority, url.repository)) == expected


@pytest.mark.parametrize(
    ("authority", "entry", "allowed"),
    [
        ("a.example", "A.example", True),
        ("A.example:5000", "a.example", True),
        ("a.example:5000", "a.example:5000", True),
        ("[::1]:5000", "::1", True),
        ("a.example:5001", "a.example:5000", False),
        ("a.example", "a.example:5000", False),
        ("sub.a.example", "a.example", False),
        ("a.example:80@b.example", "a.example", False),
        ("", "", False),
    ],
)
def test_which_hosts_an_entry_allows(authority, entry, allowed):
    assert is_allowed(authority, [entry]) is allowed
