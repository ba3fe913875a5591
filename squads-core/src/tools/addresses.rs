//! Tells the public internet from a user's own machine and network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Whether `address` belongs to the public internet. Whatever is reserved or unknown does not.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

/// Whether `address` is of the range in which some VPNs give every name an address of their own making.
pub fn is_stand_in(address: IpAddr) -> bool {
    matches!(address.to_canonical(), IpAddr::V4(address) if matches!(address.octets(), [198, 18 | 19, ..]))
}

/// Whether `name` could be on the internet, for when its address cannot be known here.
pub fn is_public_name(name: &str) -> bool {
    const INNER: [&str; 11] =
        ["localhost", "local", "localdomain", "internal", "intranet", "private", "corp", "home", "lan", "arpa", "svc"];
    name.trim_end_matches('.').rsplit_once('.').is_some_and(|(_, ending)| !INNER.contains(&ending))
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_reserved = matches!(
        address.octets(),
        // "This network", carriers' shared range, protocol assignments, benchmarks, multicast and above.
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..]
        // Azure's host services, which sit at a public address.
        | [168, 63, 129, 16]
    );
    !(is_reserved
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let carried = |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carried(high, low),
        [0x2001, 0..0x200 | 0xdb8, ..] => false,
        [first, ..] => (0x2000..0x3fff).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::is_public;

    #[test]
    fn only_addresses_of_the_open_internet_are_public() {
        let judged = |list: &'static str| list.split_whitespace().map(|text| (text, is_public(text.parse().unwrap())));
        let closed = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.9.9.9 169.254.169.254 172.16.0.1 172.31.255.255 \
            192.0.0.8 192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 168.63.129.16 :: ::1 ::127.0.0.1 \
            ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:a00:1:: 2001::1 2001:db8::1 fc00::1 fd00:ec2::254 fe80::1 ff02::1";
        judged(closed).for_each(|(address, is_public)| assert!(!is_public, "{address}"));
        let open = "1.1.1.1 100.128.0.1 172.32.0.1 ::ffff:8.8.8.8 64:ff9b::808:808 2001:4860::1 2606:4700::1";
        judged(open).for_each(|(address, is_public)| assert!(is_public, "{address}"));
    }
}
