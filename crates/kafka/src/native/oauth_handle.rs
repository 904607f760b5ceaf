use std::ffi::{CStr, CString, c_char};
use std::sync::Arc;

use rdkafka::ClientContext;
use rdkafka::bindings::{rd_kafka_oauthbearer_set_token, rd_kafka_t};
use rdkafka::client::Client;

use super::check;

/// A handle through which any thread can give a client its OAUTHBEARER token, whether or not the client is polled.
pub struct OAuthHandle {
    client: *mut rd_kafka_t,
    _owner: Arc<dyn Send + Sync>,
}

// SAFETY: librdkafka's clients may be used from any thread.
unsafe impl Send for OAuthHandle {}

impl OAuthHandle {
    /// `client` finds the client inside a consumer or a producer.
    pub fn new<T: Send + Sync + 'static, C: ClientContext>(
        owner: &Arc<T>,
        client: impl FnOnce(&T) -> &Client<C>,
    ) -> Self {
        Self { client: client(owner).native_ptr(), _owner: owner.clone() }
    }

    /// The token serves the client's next sign-in. `extensions` are names and values in turn.
    pub fn set_token(
        &self,
        token: &CStr,
        expires_at_ms: i64,
        extensions: &[CString],
    ) -> Result<(), String> {
        let mut extensions: Vec<_> = extensions.iter().map(|text| text.as_ptr()).collect();
        let mut why = [0u8; 256];
        // SAFETY: the client is alive, the texts are copied, and `why` is written within its length.
        let code = unsafe {
            rd_kafka_oauthbearer_set_token(
                self.client,
                token.as_ptr(),
                expires_at_ms,
                c"polybolt".as_ptr(),
                extensions.as_mut_ptr(),
                extensions.len(),
                why.as_mut_ptr().cast::<c_char>(),
                why.len(),
            )
        };
        check(code).map_err(|_| {
            CStr::from_bytes_until_nul(&why).unwrap_or_default().to_string_lossy().into_owned()
        })
    }
}
