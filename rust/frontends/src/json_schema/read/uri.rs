//! Just enough of RFC 3986 for `$ref`. Real `$id`s are often no valid URIs, so nothing is validated.

/// The part before `#`, and the part after it.
pub fn split_fragment(uri: &str) -> (&str, &str) {
    uri.split_once('#').unwrap_or((uri, ""))
}

/// Resolves `reference` against `base`. Neither has a fragment.
pub fn join(base: &str, reference: &str) -> String {
    if reference.is_empty() {
        return base.into();
    }
    if !scheme(reference).is_empty() {
        return reference.into();
    }
    if reference.starts_with("//") {
        return format!("{}{reference}", scheme(base));
    }
    let base = base.split_once('?').map_or(base, |(before, _)| before);
    if reference.starts_with('?') {
        return format!("{base}{reference}");
    }
    let (origin, path) = base.split_at(path_start(base));
    let folder = match path.rfind('/') {
        _ if reference.starts_with('/') => "",
        Some(slash) => &path[..=slash],
        None if origin.contains("//") => "/",
        None => "",
    };
    format!("{origin}{}", without_dot_segments(&format!("{folder}{reference}")))
}

/// With its colon.
fn scheme(uri: &str) -> &str {
    match uri.find([':', '/', '?']) {
        Some(colon) if uri[colon..].starts_with(':') => &uri[..=colon],
        _ => "",
    }
}

fn path_start(uri: &str) -> usize {
    let start = scheme(uri).len();
    match uri[start..].strip_prefix("//") {
        Some(rest) => start + 2 + rest.find('/').unwrap_or(rest.len()),
        None => start,
    }
}

fn without_dot_segments(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/') {
        match (segment, kept.last()) {
            (".", _) | ("..", Some(&"")) => {}
            ("..", Some(&last)) if last != ".." => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    kept.join("/")
}

#[cfg(test)]
mod tests {
    use super::join;

    #[test]
    fn joins_as_the_rfc_does() {
        for (reference, expected) in [
            ("g", "http://a/b/c/g"),
            ("./g", "http://a/b/c/g"),
            ("/g", "http://a/g"),
            ("//g", "http://g"),
            ("?y", "http://a/b/c/d;p?y"),
            ("../../../g", "http://a/g"),
            ("urn:x", "urn:x"),
        ] {
            assert_eq!(join("http://a/b/c/d;p?q", reference), expected);
        }
        assert_eq!(join("http://a", "g"), "http://a/g");
        assert_eq!(join("", "./shared/g.json"), "shared/g.json");
    }
}
