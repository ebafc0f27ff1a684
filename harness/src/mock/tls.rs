//! The authority that a world with named hosts trusts, and a certificate of it for any name.
//! Its key is made anew by each process, and is never written down.

use std::io;
use std::net::TcpStream;
use std::sync::{Arc, LazyLock};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::crypto::{CryptoProvider, ring};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// The first byte that a TLS client sends.
pub const HANDSHAKE: u8 = 0x16;
/// Hermes takes a smaller file of certificates for a damaged one.
const SMALLEST_BUNDLE: usize = 4096;

static AUTHORITY: LazyLock<Result<CertifiedIssuer<KeyPair>, rcgen::Error>> = LazyLock::new(|| {
    let mut own = CertificateParams::default();
    own.distinguished_name.push(DnType::CommonName, "hermes-sim");
    own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    own.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    CertifiedIssuer::self_signed(own, KeyPair::generate()?)
});

/// A file of trusted certificates that has only the authority's.
pub fn bundle() -> io::Result<String> {
    let authority = AUTHORITY.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
    Ok(authority.pem() + &"\n".repeat(SMALLEST_BUNDLE))
}

pub fn accept(socket: &TcpStream) -> io::Result<StreamOwned<ServerConnection, &TcpStream>> {
    let config = ServerConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(AnyName));
    Ok(StreamOwned::new(ServerConnection::new(config.into()).map_err(io::Error::other)?, socket))
}

#[allow(deprecated, reason = "it lacks post-quantum algorithms, and nothing on loopback is secret")]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

#[derive(Debug)]
struct AnyName;

impl ResolvesServerCert for AnyName {
    fn resolve(&self, hello: ClientHello) -> Option<Arc<CertifiedKey>> {
        let name = hello.server_name()?;
        let (mut own, key) =
            (CertificateParams::new([name.into()]).ok()?, KeyPair::generate().ok()?);
        own.distinguished_name.push(DnType::CommonName, "a stub");
        own.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 and later insist on it.
        own.use_authority_key_identifier_extension = true;
        let chain = vec![own.signed_by(&key, AUTHORITY.as_ref().ok()?).ok()?.into()];
        CertifiedKey::from_der(chain, key.into(), &provider()).ok().map(Arc::new)
    }
}
