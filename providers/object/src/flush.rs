//! Durable writes on a volume that refuses macOS's full flush, as some network shares do.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::{error, fmt, iter};

use futures_util::stream::BoxStream;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use rustix::io::Errno;
use stash_engine::provider::async_trait;

/// Flushes a file or a folder as far as its volume allows.
pub(crate) fn flush(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error) if is_refusal(&error) => Ok(rustix::fs::fsync(file)?),
        other => other,
    }
}

/// Whether `error` may come from a volume with no `F_FULLFSYNC`. Each kind has its own code for that.
fn is_refusal(error: &(dyn error::Error + 'static)) -> bool {
    let causes = iter::successors(Some(error), |&cause| cause.source());
    let mut codes = causes.filter_map(|cause| Errno::from_io_error(cause.downcast_ref()?));
    codes.any(|code| [Errno::NOTSUP, Errno::INVAL, Errno::NOTTY].contains(&code))
}

/// Local files, where a put that fails for want of the full flush is made again with `fsync`.
#[derive(Debug)]
pub(crate) struct FlushFallback(pub(crate) LocalFileSystem);

/// Writes as [`LocalFileSystem`] does, by way of a file named `NAME#N` that listings hide.
fn put(path: &std::path::Path, payload: &PutPayload, mode: &PutMode) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::InvalidFilename)?;
    fs::create_dir_all(folder)?;
    let mut number = 0;
    let (staged, mut file) = loop {
        number += 1;
        let mut staged = path.as_os_str().to_owned();
        staged.push(format!("#{number}"));
        match File::create_new(&staged) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            file => break (PathBuf::from(staged), file?),
        }
    };
    let written = payload.iter().try_for_each(|chunk| file.write_all(chunk));
    let written = written.and_then(|()| flush(&file));
    drop(file);
    let placed = written.and_then(|()| match mode {
        PutMode::Overwrite => fs::rename(&staged, path),
        _ => fs::hard_link(&staged, path),
    });
    // After a rename the name is free, and may already be another writer's.
    if placed.is_err() || *mode != PutMode::Overwrite {
        fs::remove_file(&staged).ok();
    }
    placed?;
    // The folder may be new as well.
    folder.ancestors().take(2).try_for_each(|folder| flush(&File::open(folder)?))
}

#[async_trait]
impl ObjectStore for FlushFallback {
    async fn put_opts(
        &self,
        key: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let mode = options.mode.clone();
        match self.0.put_opts(key, payload.clone(), options).await {
            Err(error) if is_refusal(&error) => {}
            other => return other,
        }
        let path = self.0.path_to_filesystem(key)?;
        match tokio::task::spawn_blocking(move || put(&path, &payload, &mode)).await? {
            Ok(()) => Ok(PutResult { e_tag: None, version: None, extensions: Default::default() }),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Error::AlreadyExists { path: key.to_string(), source: error.into() })
            }
            Err(error) => Err(Error::Generic { store: "dir", source: error.into() }),
        }
    }

    async fn put_multipart_opts(
        &self,
        key: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.0.put_multipart_opts(key, options).await
    }

    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        self.0.get_opts(key, options).await
    }

    fn delete_stream(
        &self,
        keys: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.0.delete_stream(keys)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }
}

impl fmt::Display for FlushFallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refused_flush_has_a_fallback() {
        let failure = |code| Error::Generic { store: "dir", source: io::Error::from(code).into() };
        let codes = [Errno::NOTSUP, Errno::IO, Errno::NOSPC];
        assert_eq!(codes.map(|code| is_refusal(&failure(code))), [true, false, false]);
    }

    #[test]
    fn the_fallback_creates_a_file_only_once_and_leaves_no_remains() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("new/file");
        put(&path, &"first".into(), &PutMode::Create).unwrap();
        let refused = put(&path, &"second".into(), &PutMode::Create).unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::AlreadyExists);
        assert_eq!(fs::read(&path).unwrap(), b"first");
        put(&path, &"third".into(), &PutMode::Overwrite).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"third");
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    }
}
