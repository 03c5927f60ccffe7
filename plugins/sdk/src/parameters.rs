//! A plugin's parameters from the config, with types.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::types::{Boot, Parameter};

impl Boot {
    /// For a plugin that takes no parameters, so that a misplaced one is not ignored.
    pub fn refuse_parameters(&self) -> Result<(), String> {
        self.read_parameters(|_| Ok(()))
    }

    /// Lets `read` ask for parameters, and refuses any that it did not ask for.
    ///
    /// ```
    /// # fn start(boot: &wasmnic_plugin::types::Boot) -> Result<(), String> {
    /// let (gain, eager) = boot.read_parameters(|parameters| {
    ///     let gain = parameters.within("gain", 0.0..=1.0)?.unwrap_or(0.5);
    ///     Ok((gain, parameters.get("eager")?.unwrap_or(false)))
    /// })?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn read_parameters<T>(
        &self,
        read: impl FnOnce(&mut Parameters) -> Result<T, String>,
    ) -> Result<T, String> {
        Parameters::read(&self.parameters, read)
    }
}

impl Parameters<'_> {
    /// As [`Boot::read_parameters`], for the keys of a fault.
    pub fn read<T>(
        given: &[Parameter],
        read: impl FnOnce(&mut Parameters) -> Result<T, String>,
    ) -> Result<T, String> {
        let mut parameters = Parameters { given, known: Vec::new() };
        let settings = read(&mut parameters)?;
        let Parameters { given, known } = parameters;
        match given.iter().map(|it| it.name.as_str()).find(|name| !known.contains(name)) {
            None => Ok(settings),
            Some(name) if known.is_empty() => {
                Err(format!("unknown parameter `{name}`; this plugin has none"))
            }
            Some(name) => Err(format!("unknown parameter `{name}` (known: {})", known.join(", "))),
        }
    }
}

/// See [`Boot::read_parameters`]. A parameter that the config leaves out is `None`.
pub struct Parameters<'a> {
    given: &'a [Parameter],
    known: Vec<&'static str>,
}

impl Parameters<'_> {
    pub fn get<T: FromStr<Err: Display>>(
        &mut self,
        name: &'static str,
    ) -> Result<Option<T>, String> {
        self.parse_with(name, str::parse)
    }

    pub fn within<T: FromStr + PartialOrd + Display>(
        &mut self,
        name: &'static str,
        range: RangeInclusive<T>,
    ) -> Result<Option<T>, String> {
        self.parse_with(name, |text| {
            let value = text.parse().ok().filter(|value| range.contains(value));
            value.ok_or_else(|| format!("expected {} to {}", range.start(), range.end()))
        })
    }

    /// A whole number, in decimal or after `0x`.
    pub fn number<T: TryFrom<u64>>(&mut self, name: &'static str) -> Result<Option<T>, String> {
        self.parse_with(name, |text| {
            let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
            let number = u64::from_str_radix(digits, radix).map_err(|why| why.to_string())?;
            T::try_from(number).map_err(|_| "it is too large".to_owned())
        })
    }

    /// One of the names of a table.
    pub fn choice<T: Copy>(
        &mut self,
        name: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, String> {
        self.parse_with(name, |text| choose(text, choices))
    }

    /// An array of the names of a table.
    pub fn choices<T: Copy>(
        &mut self,
        name: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<Vec<T>>, String> {
        self.parse_with(name, |text| {
            text.split_terminator(',').map(|it| choose(it, choices)).collect()
        })
    }

    /// An array in the config.
    pub fn list<T: FromStr<Err: Display>>(
        &mut self,
        name: &'static str,
    ) -> Result<Option<Vec<T>>, String> {
        self.parse_with(name, |text| text.split_terminator(',').map(str::parse).collect())
    }

    pub fn parse_with<T, E: Display>(
        &mut self,
        name: &'static str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, String> {
        self.known.push(name);
        let Some(Parameter { value, .. }) = self.given.iter().find(|it| it.name == name) else {
            return Ok(None);
        };
        parse(value)
            .map(Some)
            .map_err(|why| format!("parameter `{name}` cannot be {value:?}: {why}"))
    }
}

fn choose<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    found.map(|&(_, value)| value).ok_or_else(|| {
        format!("expected one of {}", Vec::from_iter(choices.iter().map(|it| it.0)).join(", "))
    })
}

#[cfg(test)]
mod tests {
    type Settings = (Option<bool>, Option<f64>, Option<Vec<u8>>);

    fn read(given: &[(&str, &str)]) -> Result<Settings, String> {
        crate::fake::boot(given).read_parameters(|it| {
            Ok((it.get("eager")?, it.within("gain", 0.0..=1.0)?, it.list("lanes")?))
        })
    }

    #[test]
    fn values_get_their_types() {
        assert_eq!(read(&[("lanes", "")]), Ok((None, None, Some(vec![]))));
        let all = read(&[("gain", "1"), ("lanes", "3,4"), ("eager", "true")]);
        assert_eq!(all, Ok((Some(true), Some(1.0), Some(vec![3, 4]))));
    }

    #[test]
    fn a_refusal_names_the_parameter_and_what_would_do() {
        let refusal = |name, value| read(&[(name, value)]).unwrap_err();
        assert_eq!(refusal("gian", "1"), "unknown parameter `gian` (known: eager, gain, lanes)");
        assert_eq!(refusal("gain", "NaN"), r#"parameter `gain` cannot be "NaN": expected 0 to 1"#);
        assert!(refusal("lanes", "1,x").starts_with("parameter `lanes` cannot be"));
    }
}
