import base64
from dataclasses import dataclass
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from docval.core.model import UsageError
from docval.core.secrets import MASK, is_secret, masked

TOKEN = "k3Vq/9xB7mT2+wZ8rC4dY6nH1sL5pF0a"


@pytest.fixture(autouse=True, scope="module")
def variables():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HUB_TOKEN", TOKEN)
        patch.setenv("DATABASE_URL", "postgres://me:correct-horse@db/x")
        patch.setenv("HUB_TOKEN_PATH", __file__)
        patch.setenv("USE_AUTH", "true")
        yield


def test_which_names_mark_a_secret():
    assert all(map(is_secret, ["HF_TOKEN", "aws_secret_access_key", "PGPASSWORD", "WANDB_API_KEY"]))
    assert not any(map(is_secret, ["TOKENIZERS_PARALLELISM", "PATH", "GIT_AUTHOR_NAME", "PWD"]))


@given(start=st.integers(5, 20), length=st.integers(8, 30))
def test_a_cut_token_is_masked(start, length):
    assert masked(f"got '{TOKEN[start : start + length]}...'") == f"got '{MASK}...'"


@pytest.mark.parametrize("user", ["a:", "ab:", "abc:"])
def test_other_spellings_are_masked(user):
    header = base64.b64encode(f"{user}{TOKEN}".encode()).decode()
    assert len(masked(header).replace(MASK, "")) < 16
    assert masked(f"?t={quote(TOKEN, '')}") == f"?t={MASK}"


def test_passwords_in_urls_and_marked_tokens_are_masked():
    assert masked("me:correct-horse@db hf_" + "aB3" * 10) == f"me:{MASK}@db {MASK}"


def test_other_text_stays():
    text = f"true {__file__} sk-learn-is-a-library-of-models hf_hub_download_with_retries"
    assert masked(text) == text


@dataclass(frozen=True)
class Record:
    values: dict


def test_any_field_of_any_record_is_masked():
    assert masked([Record({TOKEN: (1, TOKEN)})]) == [Record({MASK: (1, MASK)})]
    assert str(UsageError(f"a worker said {TOKEN}")) == f"a worker said {MASK}"
