"""Finding, reading and fetching the user's repository, in the shapes that real ones have."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.rules.errors import Failure, Refusal
from handrail.workspace.git import Clone, Source, create_repository, identity, is_url, locate, without_credentials
from support.repos import commit, files, git, repository, write


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "my répo", {"a.txt": "one\n", "src/b.txt": "two\n"})


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path / "home/clone.git")


def test_urls_are_told_from_paths():
    urls = ["https://host/a/b", "ssh://git@host:22/a", "git@host:a/b.git", "host.example:a", "file:///a"]
    paths = ["a/b", "/a:b", "./a:b", "C:/a", "ext::sh -c x", "-oProxyCommand=x@host:a", "notes: draft", ""]
    assert [text for text in urls + paths if is_url(text)] == urls


@settings(derandomize=True, max_examples=30)
@given(st.text("abXY09%:@._~-", min_size=1))
def test_credentials_leave_a_url(secret):
    assert without_credentials(f"at 'https://me:{secret}@host/a@b'") == "at 'https://host/a@b'"
    assert without_credentials(f"https://{secret}@host") == "https://host"
    assert without_credentials(f"ssh://git:{secret}@host/a") == "ssh://git@host/a"


def test_every_way_into_a_repository_leads_to_the_same_one(repo, tmp_path):
    git(repo, "worktree", "add", "-q", tmp_path / "linked")
    (tmp_path / "alias").symlink_to(repo)
    git(tmp_path, "clone", "-q", "--bare", repo, "bare.git")
    assert {locate(repo / inner) for inner in ("src", "a.txt", ".git/refs")} == {repo}
    assert locate(tmp_path / "linked/src") == tmp_path / "linked"
    assert {identity(tmp_path / way) for way in ("linked/src", "alias", "alias/src")} == {repo}
    assert locate(tmp_path / "bare.git/refs") == identity(tmp_path / "bare.git") == tmp_path / "bare.git"
    assert locate(tmp_path) is locate(tmp_path / "missing") is None


def test_uncommitted_work_is_named_and_untouched(repo, clone):
    source = Source(str(repo))
    assert source.left_out() is None
    write(repo, {"a.txt": "edited\n", "new.txt": ""})
    (repo / "src/b.txt").touch()
    index = (repo / ".git/index").read_bytes()
    assert source.left_out().endswith("last commit: a.txt, new.txt.")
    assert clone.read(clone.fetch(source, "main"), "a.txt") == b"one\n"
    assert (repo / ".git/index").read_bytes() == index


def test_fetch_follows_branches_rewrites_and_a_detached_head(repo, clone):
    source = Source(str(repo))
    first = clone.fetch(source, source.default_branch())
    git(repo, "tag", "main")
    git(repo, "commit", "-q", "--amend", "-m", "Rewritten")
    assert first != clone.fetch(source, "main") == git(repo, "rev-parse", "HEAD")
    assert clone.fetch(source, "missing") is None
    git(repo, "checkout", "-q", "--detach")
    detached = commit(repo, {"c": ""})
    assert (source.default_branch(), clone.fetch(source, None)) == (None, detached)
    with pytest.raises(Refusal, match="not a name"):
        clone.fetch(source, "main:refs/heads/*")


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_repository_with_no_commit_gets_its_first(tmp_path, clone, object_format):
    repo = repository(tmp_path / "new", None, f"--object-format={object_format}")
    write(repo, {"staged.txt": "mine"})
    git(repo, "add", ".")
    source = Source(str(repo))
    assert (source.default_branch(), clone.fetch(source, "main")) == ("main", None)
    checkout = clone.checkout(tmp_path / "work", clone.empty_root())
    write(checkout.path, {"app/x.py": "x = 1\n"})
    done = checkout.snapshot(clone.empty_root(), "Add x")
    clone.land(source, done, "main", expect=None)
    assert files(repo) == {"app/x.py": "x = 1\n"}
    assert git(repo, "status", "--porcelain") == "A  staged.txt"
    assert Clone(tmp_path / "second.git").fetch(source, "main") == done


@pytest.mark.parametrize(
    "option", ["--depth=1", "--filter=blob:none", "--filter=tree:0", "--bare", "--sparse", "--shared"]
)
def test_work_goes_round_through_any_kind_of_clone(repo, clone, tmp_path, option):
    commit(repo, {"a.txt": "newer\n"})
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", option, repo if option == "--shared" else repo.as_uri(), "user")
    user, source = tmp_path / "user", Source(str(tmp_path / "user"))
    base = clone.fetch(source, "main")
    done = clone.commit_files(base, {"a.txt": b"done\n", "src/c.txt": b""}, "Work")
    clone.push(source, done, "handrail/work", expect=None)
    clone.land(source, done, "main", expect=base)
    assert files(user, "main") == {"a.txt": "done\n", "src/b.txt": "two\n", "src/c.txt": ""}
    assert source.left_out() is None
    assert (user / "src/c.txt").exists() == (option not in ("--bare", "--sparse"))
    later = git(user, "commit-tree", "-p", "main", "-m", "Later", "main^{tree}")
    git(user, "update-ref", "refs/heads/main", later)
    assert clone.is_ancestor(base, clone.fetch(source, "main"))
    clone.bundle(tmp_path / "backup")
    restored = Clone.from_bundle(tmp_path / "restored.git", tmp_path / "backup")
    assert restored.read(later, "a.txt") == b"done\n"
    git(restored.path, "fsck", "--connectivity-only")


def test_submodules_are_there_to_use_and_stay_links(repo, clone, tmp_path):
    add = ("-c", "protocol.file.allow=always", "submodule", "-q")
    library = repository(tmp_path / "library", {"lib.py": "v1"})
    git(library, *add, "add", repository(tmp_path / "inner", {"deep.py": "deep"}), "inner")
    commit(library, {})
    git(repo, *add, "add", library, "vendor/lib")
    git(repo, *add, "update", "--init", "--recursive")
    base = commit(repo, {})
    checkout = clone.checkout(tmp_path / "work", clone.fetch(Source(str(repo)), "main"))
    folder = checkout.path / "vendor/lib"
    assert (folder / "inner/deep.py").read_text() == "deep"
    write(folder, {"lib.py": "edited", "stray": ""})
    assert clone.changes(base, checkout.snapshot(base, "Nothing")) == []
    checkout.reset(base)
    assert ((folder / "lib.py").read_text(), (folder / "stray").exists()) == ("v1", False)
    assert git(checkout.path, "status", "--porcelain") == ""
    checkout.reset(git(repo, "rev-parse", "HEAD~"))
    assert not (checkout.path / "vendor").exists()

    inside = repo / "vendor/lib"
    other, source = Clone(tmp_path / "other.git"), Source(str(inside))
    start = other.fetch(source, "main")
    other.land(source, other.commit_files(start, {"lib.py": b"v2"}, "Work"), "main", expect=start)
    assert (identity(inside), (inside / "lib.py").read_text()) == (inside, "v2")


def test_the_callers_git_variables_redirect_nothing(repo, clone, tmp_path, monkeypatch):
    for name in ("DIR", "WORK_TREE", "INDEX_FILE", "OBJECT_DIRECTORY", "COMMON_DIR", "NAMESPACE"):
        monkeypatch.setenv(f"GIT_{name}", str(tmp_path / "elsewhere"))
    base = clone.fetch(Source(str(locate(repo))), "main")
    assert (clone.checkout(tmp_path / "work", base).path / "a.txt").exists()
    assert not (tmp_path / "elsewhere").exists()


def test_a_repository_that_is_gone_is_not_mistaken_for_the_one_around_it(repo, clone):
    inner = repository(repo / "inner", {})
    shutil.rmtree(inner / ".git")
    with pytest.raises(Failure, match="still there"):
        clone.fetch(Source(str(inner)), "main")
    assert not clone.path.exists()


def test_a_relative_origin_is_made_absolute(repo):
    assert Source(str(repo)).origin_url() is None
    git(repo, "remote", "add", "origin", "../up.git")
    assert Source(str(repo)).origin_url() == str(repo.parent / "up.git")


def test_many_births_make_one_repository(tmp_path):
    path = tmp_path / "new/project"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create_repository, [path] * 4, ["trunk"] * 4))
    assert [child.name for child in path.iterdir()] == [".git"]
    assert git(path, "rev-list", "--count", "trunk") == "1"
    later = commit(path, {"a": ""})
    create_repository(path, "trunk")
    assert git(path, "rev-parse", "HEAD") == later


def test_birth_overwrites_nothing(repo):
    for path, said in [(repo / "a.txt", "in the way"), (repo / "a.txt/x", "Not a directory"), (repo / "src", "b.txt")]:
        with pytest.raises(Failure, match=said):
            create_repository(path, "main")
    with pytest.raises(Failure, match="already holds"):
        create_repository(repo, "main")
    assert git(repo, "status", "--porcelain") == ""
