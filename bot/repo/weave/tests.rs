use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use git2::{Repository, Signature};

use crate::repo::{Id, Origin, Repo};

/// A line, the commit that added it and the one that removed it.
type Line = (String, Option<usize>, Option<usize>);

fn text(lines: &[Line], is_made: impl Fn(usize) -> bool) -> String {
    let is_there =
        |(_, added, removed): &&Line| added.is_none_or(&is_made) && !removed.is_some_and(&is_made);
    lines.iter().filter(is_there).map(|line| &*line.0).collect()
}

fn commit(git: &Repository, files: &[(&str, &[u8])]) -> Id {
    let mut tree = git.treebuilder(None).unwrap();
    for (name, content) in files {
        tree.insert(name, git.blob(content).unwrap(), 0o100644)
            .unwrap();
    }
    let tree = git.find_tree(tree.write().unwrap()).unwrap();
    let who = Signature::now("Toy author", "toy@example.com").unwrap();
    let parent = git.head().ok().map(|head| head.peel_to_commit().unwrap());
    let parents = Vec::from_iter(&parent);
    git.commit(Some("HEAD"), &who, &who, "edit", &tree, &parents)
        .unwrap()
        .into()
}

async fn open(folder: &Path) -> Repo {
    let origin = Origin::find(folder.join("repo").to_str().unwrap()).unwrap();
    Repo::open(origin, &folder.join("state")).await.unwrap()
}

async fn file(repo: &Repo, tree: Id, name: &'static str) -> Option<Vec<u8>> {
    let read = move |git: &Repository| {
        let tree = git.find_tree(tree.oid(git)?)?;
        let blob = tree
            .get_name(name)
            .map(|entry| git.find_blob(entry.id()).unwrap());
        Ok(blob.map(|blob| blob.content().to_vec()))
    };
    repo.with_git(read).await.unwrap()
}

#[tokio::test]
async fn undoing_commits_gives_the_text_that_the_others_would_have_made() {
    let mut rng = fastrand::Rng::with_seed(1);
    let folder = tempfile::tempdir().unwrap();
    let git = Repository::init(folder.path().join("repo")).unwrap();
    let mut lines: Vec<Line> = (0..60)
        .map(|n| (format!("old {n}\n"), None, None))
        .collect();
    commit(&git, &[("f.c", text(&lines, |_| true).as_bytes())]);
    let mut line = Vec::new();
    for place in 0..40 {
        for edit in 0..rng.usize(1..3) {
            let is_old = |&at: &usize| lines[at].2.is_none() && lines[at].1 != Some(place);
            let at = rng
                .choice(Vec::from_iter((0..lines.len()).filter(is_old)))
                .unwrap();
            lines[at].2 = rng.bool().then_some(place);
            for n in 0..rng.usize(usize::from(lines[at].2.is_none())..3) {
                lines.insert(
                    at + 1,
                    (format!("new {place} {edit} {n}\n"), Some(place), None),
                );
            }
        }
        line.push(commit(&git, &[("f.c", text(&lines, |_| true).as_bytes())]));
    }
    let repo = open(folder.path()).await;
    let weave = Arc::new(
        repo.weave(line.clone(), line[39].clone(), |_| true)
            .await
            .unwrap(),
    );
    let free = weave.dependents.iter().filter(|later| later.is_empty());
    assert!((10..40).contains(&free.count()));
    for _ in 0..100 {
        let mut undone: BTreeSet<usize> = (0..40).filter(|_| rng.f64() < 0.15).collect();
        for place in 0..40 {
            if undone.contains(&place) {
                undone.extend(&weave.dependents[place]);
            }
        }
        let tree = repo.undo(Arc::clone(&weave), undone.clone()).await.unwrap();
        let found = String::from_utf8(file(&repo, tree, "f.c").await.unwrap()).unwrap();
        assert_eq!(found, text(&lines, |place| !undone.contains(&place)));
    }
}

#[tokio::test]
async fn whole_files_come_and_go() {
    let folder = tempfile::tempdir().unwrap();
    let git = Repository::init(folder.path().join("repo")).unwrap();
    commit(&git, &[("gone", b"a\n"), ("data", b"\x000")]);
    let line = vec![
        commit(&git, &[("data", b"\x001")]),
        commit(&git, &[("data", b"\x001"), ("new", b"b\n")]),
        commit(&git, &[("data", b"\x002"), ("new", b"b\n")]),
        commit(&git, &[("data", b"\x002"), ("new", b"b\nc\n")]),
    ];
    let repo = open(folder.path()).await;
    let weave = Arc::new(
        repo.weave(line.clone(), line[3].clone(), |_| true)
            .await
            .unwrap(),
    );
    assert_eq!(
        weave.dependents,
        [[2].into(), [3].into(), [].into(), [].into()]
    );
    let tree = repo.undo(Arc::clone(&weave), [0, 2].into()).await.unwrap();
    assert_eq!(file(&repo, tree.clone(), "gone").await.unwrap(), b"a\n");
    assert_eq!(file(&repo, tree, "data").await.unwrap(), b"\x000");
    let tree = repo.undo(weave, [1, 3].into()).await.unwrap();
    assert_eq!(file(&repo, tree, "new").await, None);
}
