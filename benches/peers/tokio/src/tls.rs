//! The twins of workloads/tls.c, on tokio-openssl. Both sides read ahead, which saves a system call
//! for each record.

use crate::streams::{tcp_link, unix_link, Stream};
use crate::usage::restart_clocks;
use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{Ssl, SslAcceptor, SslConnector, SslMethod};
use openssl::x509::{
    extension::{BasicConstraints, SubjectAlternativeName},
    store::X509StoreBuilder,
    X509Name, X509,
};
use std::pin::Pin;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

type Party = (X509, PKey<Private>);

/// With no issuer it signs itself. Only localhost is no authority.
fn certify(common_name: &str, issuer: Option<&Party>) -> Result<Party, ErrorStack> {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?;
    let key = PKey::from_ec_key(EcKey::generate(&curve)?)?;
    let mut name = X509Name::builder()?;
    name.append_entry_by_text("CN", common_name)?;
    let name = name.build();
    let mut certificate = X509::builder()?;
    certificate.set_subject_name(&name)?;
    certificate.set_issuer_name(issuer.map_or(&name, |issuer| issuer.0.subject_name()))?;
    certificate.set_not_before(&*Asn1Time::from_unix(0)?)?;
    certificate.set_not_after(&*Asn1Time::days_from_now(1)?)?;
    certificate.set_version(2)?;
    let context = certificate.x509v3_context(None, None);
    let extension = match common_name {
        "localhost" => SubjectAlternativeName::new()
            .dns(common_name)
            .build(&context)?,
        _ => BasicConstraints::new().critical().ca().build()?,
    };
    certificate.append_extension(extension)?;
    certificate.set_pubkey(&key)?;
    certificate.sign(
        issuer.map_or(&key, |issuer| &issuer.1),
        MessageDigest::sha256(),
    )?;
    // Through PEM, as a server's would come.
    Ok((
        X509::from_pem(&certificate.build().to_pem()?)?,
        PKey::private_key_from_pem(&key.private_key_to_pem_pkcs8()?)?,
    ))
}

struct Settings {
    client: SslConnector,
    server: SslAcceptor,
}

fn make_settings() -> Result<Settings, ErrorStack> {
    let root = certify("root", None)?;
    let middle = certify("intermediate", Some(&root))?;
    let (certificate, key) = certify("localhost", Some(&middle))?;
    let mut server = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls())?;
    server.set_certificate(&certificate)?;
    server.add_extra_chain_cert(middle.0)?;
    server.set_private_key(&key)?;
    server.set_read_ahead(true);
    server.set_num_tickets(0)?;
    let mut trust = X509StoreBuilder::new()?;
    trust.add_cert(root.0)?;
    let mut client = SslConnector::builder(SslMethod::tls())?;
    client.set_cert_store(trust.build());
    client.set_read_ahead(true);
    Ok(Settings {
        client: client.build(),
        server: server.build(),
    })
}

async fn secure<S: Stream>(
    settings: &Settings,
    (near, far): (S, S),
) -> (SslStream<S>, SslStream<S>) {
    let ssl = Ssl::new(settings.server.context());
    let acceptor = tokio::spawn(async move {
        let mut far = ssl
            .and_then(|ssl| SslStream::new(ssl, far))
            .expect("it is made");
        Pin::new(&mut far).accept().await.expect("it is accepted");
        far.write_all(b"!").await.expect("it greets");
        far
    });
    let ssl = settings
        .client
        .configure()
        .and_then(|ssl| ssl.into_ssl("localhost"));
    let mut near = ssl
        .and_then(|ssl| SslStream::new(ssl, near))
        .expect("it is made");
    Pin::new(&mut near).connect().await.expect("it connects");
    assert_eq!(near.read_u8().await.ok(), Some(b'!'));
    (near, acceptor.await.expect("the task is joined"))
}

pub async fn tls_link() -> (SslStream<TcpStream>, SslStream<TcpStream>) {
    let settings = make_settings().expect("the settings are made");
    secure(&settings, tcp_link().await).await
}

async fn shake_hands(settings: &Settings) {
    let (mut near, mut far) = secure(settings, unix_link().await).await;
    near.shutdown().await.expect("it ends");
    far.shutdown().await.expect("it ends");
}

pub async fn handshakes(count: u64) -> u64 {
    let settings = make_settings().expect("the settings are made");
    shake_hands(&settings).await;
    restart_clocks();
    for _ in 0..count {
        shake_hands(&settings).await;
    }
    count
}
