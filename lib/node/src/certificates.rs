//! Makes a cluster's certificate authority and the certificate that its nodes share.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use ridgeline_proto::{Code, Result};

use crate::folder::write_private;
use crate::tls::{AUTHORITY_FILE, CERTIFICATE_FILE, KEY_FILE, PEER_NAME};

const DAY: Duration = Duration::from_secs(86_400);
const LIFE_IN_DAYS: u32 = 3650;

/// Writes `ca.crt` for clients, `ca.key` for safe keeping, and the folder for the nodes, whose path
/// it returns. An authority that is already in `out` is kept, so new certificates work beside old.
pub fn make_certificates(out: &Path, hosts: &[String]) -> Result<PathBuf> {
    let failed =
        |error: rcgen::Error| Code::Invalid.because(format!("cannot make certificates: {error}"));
    let (key_path, authority_path) = (out.join("ca.key"), out.join(AUTHORITY_FILE));

    let mut authority = parameters("Ridgeline cluster authority", Vec::new()).map_err(failed)?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let (authority_key, authority_pem) = match (read(&key_path)?, read(&authority_path)?) {
        (Some(key), Some(pem)) => (KeyPair::from_pem(&key).map_err(failed)?, pem),
        (None, Some(_)) => {
            let cause =
                format!("{} is there without ca.key; bring the key back", authority_path.display());
            return Err(Code::Refused.because(cause));
        }
        (key, None) => {
            let key =
                key.as_deref().map_or_else(KeyPair::generate, KeyPair::from_pem).map_err(failed)?;
            let pem = authority.self_signed(&key).map_err(failed)?.pem();
            write_private(&key_path, &key.serialize_pem())?;
            write_private(&authority_path, &pem)?;
            (key, pem)
        }
    };

    let always = [PEER_NAME, "localhost", "127.0.0.1", "::1"].map(String::from);
    let mut node = parameters(PEER_NAME, [&always[..], hosts].concat()).map_err(failed)?;
    node.use_authority_key_identifier_extension = true;
    node.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    node.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    let key = KeyPair::generate().map_err(failed)?;
    let certificate =
        node.signed_by(&key, &Issuer::new(authority, authority_key)).map_err(failed)?;

    let folder = out.join("node");
    write_private(&folder.join(AUTHORITY_FILE), &authority_pem)?;
    write_private(&folder.join(KEY_FILE), &key.serialize_pem())?;
    write_private(&folder.join(CERTIFICATE_FILE), &certificate.pem())?;
    Ok(folder)
}

fn parameters(name: &str, hosts: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let mut parameters = CertificateParams::new(hosts)?;
    parameters.distinguished_name.push(DnType::CommonName, name);
    // A day early, for machines whose clocks are behind.
    parameters.not_before = rcgen::date_time_ymd(1970, 1, 1) + since_1970() - DAY;
    parameters.not_after = parameters.not_before + DAY * LIFE_IN_DAYS;
    Ok(parameters)
}

fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => {
            Err(Code::Refused.because(format!("cannot read {}: {error}", path.display())))
        }
    }
}
