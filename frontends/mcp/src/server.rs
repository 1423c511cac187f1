//! The protocol's side: what the server says of itself, and who is calling which tool.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use stash_engine::Session;

use crate::answer::{Outcome, respond};
use crate::tools::{Effect, Listed, TOOLS};

/// The largest message that a transport should accept, in bytes: 32 MiB.
pub const MAX_MESSAGE_SIZE: usize = 32 << 20;

/// The most characters of a client's name that go into the history.
const MAX_CLIENT_NAME: usize = 64;

const ABOUT: &str = "Stash holds folders (stashes) that are shared with people and other agents \
    and synced between machines. Use it for notes, plans and documents that should outlast this \
    conversation or be seen by others. Its files are reached through these tools, at addresses \
    like notes:docs/plan.md. Start with stash_list, look things up with stash_search, and \
    catch up with stash_history.";

const ON_WRITING: &str = "Others may edit while you work, and their changes merge with yours. \
    Change a file with stash_edit; to rewrite one, pass the version you read as base. A write that \
    succeeds is safe on disk even if sync is \"pending\" or there is a sync_error, so do not repeat \
    it. stash_restore undoes a bad edit or delete.";

/// The tools, as a handler for an `rmcp` transport. It is cheap to make and to clone.
#[derive(Clone, Debug)]
pub struct Server {
    session: Session,
    author: Option<String>,
    client: Option<String>,
}

impl Server {
    /// Offers what `session` allows: one that is read-only lists no tool that writes.
    pub fn new(session: Session) -> Self {
        Self { session, author: None, client: None }
    }

    /// Credits changes to `author`. Without one they go to the author in the settings, followed by
    /// the client's name, as in `ada (claude-code)`.
    #[must_use]
    pub fn with_author(self, author: Option<String>) -> Self {
        Self { author: author.filter(|author| !author.trim().is_empty()), ..self }
    }

    /// What to call a client whose requests do not name it.
    #[must_use]
    pub fn with_client(self, client: Option<String>) -> Self {
        Self { client, ..self }
    }

    fn tools(&self) -> impl Iterator<Item = &'static Listed> {
        let read_only = self.session.options().read_only;
        TOOLS.iter().filter(move |tool| !read_only || tool.effect == Effect::Reads)
    }

    fn author(&self, context: &RequestContext<RoleServer>) -> String {
        self.author.clone().unwrap_or_else(|| {
            // Where no client is named, `rmcp` puts in its own name.
            let named = context.client_info().map(|client| client.name);
            let named = named.filter(|name| *name != Implementation::default().name);
            let client = named.as_deref().or(self.client.as_deref()).unwrap_or_default();
            let client: String =
                client.chars().filter(|c| !c.is_control()).take(MAX_CLIENT_NAME).collect();
            let client = if client.trim().is_empty() { "agent" } else { client.trim() };
            format!("{} ({client})", self.session.home().settings().author)
        })
    }

    /// Hidden tools are found too, so that the session can say why it refuses them.
    fn find(&self, name: &str) -> Result<&'static Listed, ErrorData> {
        TOOLS.iter().find(|tool| tool.name == name).ok_or_else(|| {
            let names = self.tools().map(|tool| tool.name).collect::<Vec<_>>().join(", ");
            let name: String = name.chars().take(100).collect();
            ErrorData::invalid_params(format!("Unknown tool {name:?}; the tools are {names}"), None)
        })
    }

    async fn call(
        &self,
        tool: &Listed,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Outcome {
        let session = match tool.effect {
            Effect::Reads => self.session.clone(),
            Effect::Alters => self.session.clone().with_author(self.author(context)),
        };
        (tool.call)(session, request.arguments.unwrap_or_default()).await
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let read_only = self.session.options().read_only;
        let more = if read_only { "This connection is read-only." } else { ON_WRITING };
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("stash", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!("{ABOUT} {more}"))
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools().map(Listed::describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self.find(&request.name)?;
        Ok(respond(self.call(tool, request, &context)).await.into())
    }
}
