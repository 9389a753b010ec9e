//! The console's files, which are built into the program. They hold no data, and need no token.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

#[derive(rust_embed::Embed)]
#[folder = "console"]
struct Files;

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Files::iter().fold(Router::new(), |router, path| {
        let (route, kind) = match path.rsplit_once('.') {
            Some((_, "html")) => ("/".into(), "text/html; charset=utf-8"),
            Some((_, "css")) => (format!("/console/{path}"), "text/css; charset=utf-8"),
            Some((_, "svg")) => (format!("/console/{path}"), "image/svg+xml"),
            Some((_, "js")) => (format!("/console/{path}"), "text/javascript; charset=utf-8"),
            _ => return router,
        };
        let content = Files::get(&path).expect("the file was listed").data;
        router.route(&route, get(async move || ([(CONTENT_TYPE, kind)], content)))
    })
}
