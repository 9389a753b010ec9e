//! A shortlist that is long enough for the screen, searched through a coordinator.

use ridgeline_proto::v1::operations_client::OperationsClient;
use ridgeline_proto::v1::*;
use sha2::{Digest, Sha256};

use crate::fixtures::prints::{FINGERS, latent, manifest, subject};
use crate::fixtures::program::Run;
use crate::fixtures::server::{Server, search};

/// Of each finger but the mate. The screen starts at about 5,000 prints.
const COPIES: u64 = 850;

/// The print under another subject. Its source is made up, since a search never reads that.
fn copy(print: &BackupPrint, number: u64) -> BackupPrint {
    let (subject, source) = (format!("{}-{number}", print.subject), number.to_be_bytes().to_vec());
    let hash = Sha256::new()
        .chain_update(Sha256::digest(&source))
        .chain_update([print.finger as u8])
        .chain_update(&subject)
        .finalize();
    let id = u64::from_be_bytes(*hash.first_chunk().unwrap());
    BackupPrint { id, subject, source: source.into(), ..print.clone() }
}

/// Extracting thousands of prints takes minutes, so the gallery `long` is restored from copies.
async fn restore_copies(server: &Server) -> u64 {
    let mut client = OperationsClient::new(server.link(Some(&server.token)))
        .max_decoding_message_size(usize::MAX);
    let gallery =
        client.begin_backup(BeginBackupRequest {}).await.unwrap().into_inner().galleries.pop();
    let models =
        client.export_models(ExportModelsRequest { gallery: gallery.clone() }).await.unwrap();
    let list = ExportListRequest { gallery: gallery.clone(), shard: 0, after: None };
    let ids = client
        .export_list(list)
        .await
        .unwrap()
        .get_ref()
        .prints
        .iter()
        .map(|print| print.id)
        .collect();
    let mut originals = client
        .export_prints(ExportPrintsRequest { gallery, shard: 0, prints: ids })
        .await
        .unwrap()
        .into_inner();

    let (gallery, restore) = (String::from("long"), String::from("copies"));
    let begin = BeginRestoreRequest {
        gallery: gallery.clone(),
        restore: restore.clone(),
        shards: 3,
        models: Some(models.into_inner()),
    };
    client.begin_restore(begin).await.unwrap();
    while let Some(print) = originals.message().await.unwrap() {
        let prints = match print.subject == subject(0) {
            true => vec![print],
            false => (0..COPIES).map(|number| copy(&print, number)).collect(),
        };
        client
            .import_prints(ImportPrintsRequest {
                gallery: gallery.clone(),
                restore: restore.clone(),
                prints,
            })
            .await
            .unwrap();
    }
    let prints = 1 + COPIES * u64::from(FINGERS - 1);
    client.finish_restore(FinishRestoreRequest { gallery, restore, prints }).await.unwrap();
    prints
}

#[tokio::test]
async fn the_screen_stops_the_least_likely_of_a_long_shortlist_and_the_mate_stays_first() {
    let server = Server::serve(&[]);
    server.command(&["enroll", "--shards=1"]).arg(manifest("gallery.csv")).exits(0);
    let prints = restore_copies(&server).await;

    let mut client = server.client().max_decoding_message_size(usize::MAX);
    let whole = SearchOptions {
        top: Some(prints as u32),
        reduce: format!("rank:{prints}"),
        ..Default::default()
    };
    let found = search(&mut client, "long", &latent(0), whole).await.unwrap();
    assert_eq!((found.shortlist, found.candidates.len() as u64), (prints, prints));

    // The mate scores as it does where nothing is screened.
    let short = search(&mut client, "", &latent(0), SearchOptions::default()).await.unwrap();
    let (mate, unscreened) = (&found.candidates[0], &short.candidates[0]);
    assert_eq!(mate.print.as_ref().unwrap().subject, subject(0));
    assert_eq!((mate.score, &mate.pairs), (unscreened.score, &unscreened.pairs));

    // Every print that is compared has pairs. The best 3,000 by screen score are, and their ties.
    assert!(short.candidates.iter().all(|candidate| !candidate.pairs.is_empty()));
    let compared =
        found.candidates.iter().filter(|candidate| !candidate.pairs.is_empty()).count() as u64;
    assert!((3000..=3000 + 2 * COPIES).contains(&compared), "{compared} of {prints}");
    assert_eq!((found.drawn_from, found.compared), (prints, compared));
}
