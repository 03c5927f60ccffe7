//! Whose fault a failure is.

use super::kind::PluginKind;

/// A plugin did not load, refused to start, or crashed.
#[derive(Debug, thiserror::Error)]
#[error("{cause:#}")]
pub struct PluginError {
    pub kind: PluginKind,
    /// Among the NIC's plugins of that kind.
    pub position: usize,
    cause: anyhow::Error,
}

impl PluginError {
    pub(crate) fn at(self, position: usize) -> Self {
        Self { position, ..self }
    }
}

/// Says which plugin an error is the fault of.
pub trait Blame<T> {
    fn blame(self, kind: PluginKind) -> Result<T, PluginError>;
}

impl<T, E: Into<anyhow::Error>> Blame<T> for Result<T, E> {
    #[inline]
    fn blame(self, kind: PluginKind) -> Result<T, PluginError> {
        self.map_err(|cause| PluginError { kind, position: 0, cause: cause.into() })
    }
}
