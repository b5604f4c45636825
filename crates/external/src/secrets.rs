//! A setting that was kept out of a stored config, because it may be a key.

/// What stands in a stored config in place of such a setting.
pub const WITHHELD: &str = "<not stored>";

/// `value`, unless it was withheld and never restored.
pub(crate) fn revealed<'a>(name: &str, value: &'a str) -> Result<&'a str, String> {
    if value == WITHHELD {
        return Err(format!(
            "the value of `{name}` is not stored with a run; give the config that has it with --config"
        ));
    }
    Ok(value)
}
