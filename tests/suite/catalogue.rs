//! Data sets by name, downloaded from a server on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use sha2::{Digest, Sha256};

use crate::support::*;

/// Serves `archive` once, and lists it in the lab's catalogue with the hash of `expected`.
fn publish(lab: &Lab, archive: Vec<u8>, expected: &str) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let entry = format!(
        "[office]\ncredit = 'A test'\nlicence = 'CC0'\nsource = 'the office'\nfiles = 'train.csv'\n\
         url = 'http://{}/office.zip'\nsha256.'train.csv' = '{}'\n",
        listener.local_addr().unwrap(),
        hex::encode(Sha256::digest(expected))
    );
    lab.write("catalogue.toml", entry);
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .for_each(drop);
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", archive.len()).unwrap();
        stream.write_all(&archive).unwrap();
    });
}

fn inspect(lab: &Lab) -> Finished {
    let mut command = lab.command("inspect office");
    command
        .env("LATENTLOC_CATALOGUE", "catalogue.toml")
        .env("NO_PROXY", "127.0.0.1")
        .output()
        .unwrap()
        .into()
}

#[test]
fn a_download_is_checked_and_then_cached() {
    let lab = Lab::new();
    let table = office(0.0, 1);
    let archive = zipped(&[("Office/train.csv", table.as_bytes())]);
    publish(&lab, archive.clone(), "other content");
    inspect(&lab).failed(1, &["SHA-256", "train.csv"]);
    publish(&lab, archive[..archive.len() / 2].into(), &table);
    inspect(&lab).failed(1, &["cut short"]);
    assert_eq!(lab.path("cache/latentloc/data").read_dir().unwrap().count(), 0);

    publish(&lab, archive, &table);
    assert!(inspect(&lab).succeeded().out.contains("A test (CC0)"));
    // The server is gone by now.
    assert!(inspect(&lab).succeeded().out.contains("40 scans"));
}

#[test]
fn a_set_with_no_address_says_where_to_get_it_and_put_it() {
    let lab = Lab::new();
    lab.fails(
        "inspect tampere",
        1,
        &["zenodo.org/record/889797", "latentloc/data/tampere", "LATENTLOC_DATA"],
    );
    lab.write("shelf/tampere/scans.csv", office(0.0, 1));
    let output = lab.command("inspect tampere").env("LATENTLOC_DATA", "shelf").output().unwrap();
    assert!(Finished::from(output).succeeded().out.contains("Lohan"));
}
