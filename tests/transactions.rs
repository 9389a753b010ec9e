//! Other systems' transactions: replies, exports and the watched folder.

use std::fs;
use std::path::{Path, PathBuf};

use ridgeline_formats::{Document, Envelope, Overrides};
use serde_json::json;

use crate::fixtures::prints::{latent, manifest, plain, rolled, subject};
use crate::fixtures::program::{Run, column, wait_for};
use crate::fixtures::server::Server;

/// A transaction with one image record for each PNG. In a value, `|` ends an item.
fn request(kind: &str, description: &[(u32, &str)], images: &[(u32, PathBuf)]) -> Vec<u8> {
    let record = |kind: u32, fields: &[(u32, &str)], image: &[u8]| {
        let field = |(tag, value): &(u32, &str)| format!("\x1d{kind}.{tag:03}:{value}");
        let text = String::from_iter(fields.iter().map(field)).replace('|', "\x1f");
        let head = |length: usize| format!("{kind}.001:{length:08}{text}");
        [head(head(0).len() + image.len() + 1).as_bytes(), image, b"\x1c"].concat()
    };
    let listed = (1..).zip(images).map(|(idc, (kind, _))| format!("\x1e{kind}|{idc}"));
    let content = format!("1|{}\x1e2|0{}", images.len() + 1, String::from_iter(listed));
    let mut file = record(1, &[(3, &content), (4, kind), (8, "LAB000001"), (9, "TCN0000001")], &[]);
    file.extend(record(2, &[&[(2, "0")], description].concat(), &[]));
    for (idc, (kind, png)) in (1..).zip(images) {
        let (width, height) = image::image_dimensions(png).unwrap();
        let [idc, width, height] = [idc, width, height].map(|number| number.to_string());
        let fields = [(2, &*idc), (6, &width), (7, &height), (8, "1"), (9, "500"), (10, "500")];
        let fields = [&fields[..], &[(11, "PNG"), (13, "0"), (999, "")]].concat();
        file.extend(record(*kind, &fields, &fs::read(png).unwrap()));
    }
    file
}

/// The first item of a Type-1 or Type-2 field.
fn field(file: &Path, kind: u32, tag: u32) -> String {
    let bytes = fs::read(file).unwrap();
    let envelope = Envelope::read(&bytes).unwrap();
    let value = if kind == 1 { envelope.header(tag) } else { envelope.description(tag) };
    value.concat().into_iter().next().unwrap_or_default()
}

fn prints_in(file: &Path) -> usize {
    let document = Document::read(&fs::read(file).unwrap()).unwrap();
    document.for_inspection(&Overrides::default()).unwrap().len()
}

fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let mut names = Vec::from_iter(fs::read_dir(folder).unwrap().flatten().map(name));
    names.sort();
    names
}

#[test]
fn each_kind_of_request_gets_its_reply() {
    let server = Server::serve(&[]);
    server.command(&["enroll"]).args((0..3).map(rolled)).exits(0);
    let answer = |name: &str, request: Vec<u8>, status| {
        let (asked, reply) =
            (server.path(&format!("{name}.in")), server.path(&format!("{name}.out")));
        fs::write(&asked, request).unwrap();
        let lines =
            server.command(&["search"]).arg("--reply").args([&reply, &asked]).exits(status).json();
        assert_eq!(lines[0]["replies"][0]["type"], field(&reply, 1, 4));
        assert_eq!([field(&reply, 1, 7), field(&reply, 1, 10)], ["LAB000001", "TCN0000001"]);
        reply
    };
    let summary = |reply: &Path, tags: [u32; 2]| {
        [field(reply, 1, 4), field(reply, 2, tags[0]), field(reply, 2, tags[1])]
    };

    let srl = answer("latent", request("LFIS", &[(2010, "2")], &[(13, latent(1))]), 0);
    assert_eq!(summary(&srl, [64, 79]), ["SRL", &subject(1), "3"]);
    assert_eq!(prints_in(&srl), 2);
    let sre = answer("known", request("CAR", &[], &[(14, plain(2))]), 0);
    assert_eq!(summary(&sre, [14, 59]), ["SRE", &subject(2), "I"]);
    let sre = answer("stranger", request("CAR", &[], &[(14, rolled(5))]), 0);
    assert_eq!(summary(&sre, [14, 59]), ["SRE", "", "N"]);
    let sre = answer("int-i", request("MPS", &[], &[(13, latent(1))]), 0);
    assert_eq!(summary(&sre, [10, 64]), ["SRE", &subject(1), "MPS"]);
    assert_ne!(field(&server.path("int-i-3.out"), 1, 9), field(&sre, 1, 9));

    let whole = request("LFIS", &[], &[(13, latent(1))]);
    let errl = answer("cut", whole[..whole.len() / 2].into(), 1);
    assert_eq!([field(&errl, 1, 4), field(&errl, 2, 60)], ["ERRL", "the transaction is truncated"]);
    // The latent's source must not be given as the card's identity.
    let errt = answer("mixed", request("CAR", &[], &[(14, rolled(5)), (13, latent(1))]), 1);
    assert_eq!(field(&errt, 1, 4), "ERRT");

    let over_http = server.post(
        "/v1/answer-transaction",
        "application/octet-stream",
        &request("CPS", &[], &[(14, plain(0))]),
    );
    let answered = over_http.ok();
    assert_eq!(
        (&answered["candidates"][0]["hit"], &answered["replies"][0]["type"]),
        (&json!(true), &json!("SRE"))
    );
    assert!(
        server.post_form("/v1/answer-transaction", &[&srl], &[]).error(400).contains("is a reply")
    );
    let trail = server.command(&["audit", "--action", "export"]).exits(0).stdout;
    assert!(trail.contains(&field(&srl, 1, 9)), "{trail}");
}

#[test]
fn an_exported_latent_finds_its_mate_and_an_exported_card_enrols_again() {
    let server = Server::serve(&[]);
    server.command(&["enroll"]).arg(manifest("gallery.csv")).exits(0);
    let lffs = server.path("latent.lffs");
    server
        .command(&["inspect", "--case-number=24-7"])
        .arg("--export")
        .args([&lffs, &latent(3)])
        .exits(0);
    for words in [&["search"][..], &["search", "--minutiae-only"]] {
        let found = server.command(words).arg(&lffs).exits(0).json();
        assert_eq!(found[0]["candidates"][0]["subject"], subject(3), "{words:?}");
    }
    server.command(&["inspect"]).arg("--export").args([&lffs, &lffs]).exits(2);

    let (card, name) = (server.path("card.eft"), "Müller, 007");
    let enrol = |finger, file| {
        server.command(&["enroll", "--subject", name, "--finger", finger]).arg(file).exits(0)
    };
    enrol("2", plain(0));
    enrol("7", plain(1));
    server.command(&["export", "--subject", name]).arg(&card).exits(0);
    let again = server.command(&["enroll", "--subject-field=2.014"]).arg(&card).exits(0).json();
    assert_eq!(column(&again, "subject"), [name, name]);
    assert_eq!(column(&again, "finger"), [2, 7]);
    assert!(column(&again, "status").iter().all(|status| status != "added"), "{again:?}");
    server.command(&["export", "--subject=nobody"]).arg(&card).exits(1);
}

#[test]
fn a_watched_folder_answers_once_across_a_kill_and_gives_notice_of_a_new_print() {
    let server = Server::serve(&[]);
    server.command(&["enroll"]).arg(rolled(0)).exits(0);
    let folder = server.path("folder");
    let watch = |words: &[&str]| {
        let mut command = server.command(&["watch"]);
        command.arg(&folder).args(words);
        command
    };
    watch(&["--once"]).exits(0);
    let arrive = |name: &str, bytes: &[u8]| fs::write(folder.join("in").join(name), bytes).unwrap();
    let unsolved = request("LFIS", &[(10, "LAB|24-7"), (83, "Y")], &[(13, latent(1))]);
    arrive("a.eft", &request("CAR", &[], &[(14, plain(0))]));
    arrive("b.lfis", &unsolved);
    arrive("c.lfis", &unsolved[..5000]);
    arrive("d.txt", b"no transaction");

    // It is killed while it answers the second file, and a workstation takes the first reply away.
    let mut watcher = watch(&[]).start();
    assert_eq!(watcher.next_json().unwrap()["request"], "a.eft");
    drop(watcher);
    fs::remove_file(folder.join("out/a.sre")).unwrap();
    assert_eq!(names_in(&folder.join("in")), ["c.lfis", "d.txt"]);
    arrive("c.lfis", &unsolved);
    watch(&["--once", "--settle=0s"]).exits(1);
    assert_eq!(names_in(&folder.join("out")), ["b.srl", "c.srl"]);
    assert_eq!(names_in(&folder.join("done")), ["a.eft", "b.lfis", "c.lfis"]);
    assert_eq!(names_in(&folder.join("failed")), ["d-2.txt", "d.txt"]);
    let filed = server.command(&["unsolved", "list"]).exits(0).json();
    assert_eq!(column(&filed, "case").iter().filter(|case| *case == "LAB-24-7").count(), 1);

    server.command(&["enroll"]).arg(rolled(1)).exits(0);
    let ulm = wait_for("the notice", || {
        let lines = watch(&["--once"]).exits(0).json();
        Some(PathBuf::from(lines.first()?["written"][0].as_str()?))
    });
    let said = [(1, 4), (1, 10), (2, 10), (2, 14)].map(|(kind, tag)| field(&ulm, kind, tag));
    assert_eq!(said, ["ULM", "TCN0000001", "LAB", &subject(1)]);
    assert_eq!(prints_in(&ulm), 2);
    fs::remove_file(&ulm).unwrap();
    assert!(watch(&["--once"]).exits(0).json().is_empty());

    let (lift, lffs) = (ulm.file_stem().unwrap().to_str().unwrap(), server.path("lift.lffs"));
    server.command(&["export", "--lift", lift.split('-').next().unwrap()]).arg(&lffs).exits(0);
    let found = server.command(&["search"]).arg(&lffs).exits(0).json();
    assert_eq!(found[0]["candidates"][0]["subject"], subject(1));
}
