//! Starts git's hooks in the sandbox, from a git that runs outside it.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Enclosure, Extras, Rights, Sandbox};
use crate::changes::in_checkout;
use crate::error::{AtPath, Result};
use crate::process::{command_line, git, is_program};
use crate::store::{CONFIG, GitCheckout};

const MESSAGE: &str = "COMMIT_EDITMSG";
/// A hook works on a copy of git's folder, since tools such as pre-commit and lint-staged stage and stash to look at a change.
/// So what is committed is what was approved, and only the message is its to edit. The copy hides the edits that are not staged,
/// which those tools would otherwise take out of the folder, and fail to put back if a file is read-only. For the same
/// reason, a staged file that a failed hook leaves as `HEAD` has it is written again.
const ON_A_COPY: &str = r#"real=$1 copy=$2 own=$3; shift 3
rm -rf "$copy"/* && mkdir -p "$copy/objects/info" && echo "$real/objects" > "$copy/objects/info/alternates" || exit
for entry in "$real"/*; do
  case ${entry##*/} in objects) ;; hooks | modules | lfs) ln -s "$entry" "$copy" ;; *) cp -Rp "$entry" "$copy" ;; esac
done
export GIT_DIR="$copy/$own" GIT_WORK_TREE="$PWD" GIT_INDEX_FILE="$copy/$own/$(basename "${GIT_INDEX_FILE:-index}")"
git diff --name-only -z --ignore-submodules | git update-index --skip-worktree -z --stdin || exit
staged=$(git ls-files --stage); cp -p "$GIT_INDEX_FILE" "$copy/before" 2>&-
"$@"; status=$?
if [ $status = 0 ] && [ "$staged" != "$(git ls-files --stage)" ]; then
  echo "The hook has changed files. Add them, and commit again." >&2; status=1
fi
[ $status = 0 ] || GIT_INDEX_FILE="$copy/before" git -c core.quotePath=false diff --cached --name-only --diff-filter=d | while IFS= read -r file; do
  [ "$(git hash-object -- "$file" 2>&-)" != "$(git rev-parse -q --verify "HEAD:$file")" ] || GIT_INDEX_FILE="$copy/before" git checkout-index -qf -- "$file"
done
message=$(cat "$GIT_DIR/COMMIT_EDITMSG") && printf '%s\n' "$message" > "$real/$own/COMMIT_EDITMSG"
exit $status"#;
/// All that a hook keeps of git's variables. The others may be keys.
const VARIABLES: &str = "GIT_INDEX_FILE GIT_PREFIX GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_EDITOR";

impl Sandbox {
    /// Writes a script into `folder` for each hook of `checkout`, and gives the sandbox that these start them in.
    pub(super) async fn wrap_hooks(&self, checkout: &GitCheckout, folder: &Path) -> Result<Option<Enclosure>> {
        let (own, message) = (self.folder_of_hooks(checkout).await, checkout.git_folder.join(MESSAGE));
        let files = fs::read_dir(&own).into_iter().flatten().flatten().map(|entry| entry.path());
        let hooks = Vec::from_iter(files.filter(|path| path.extension().is_none() && is_program(path)));
        if hooks.is_empty() {
            return Ok(None);
        }
        fs::File::options().append(true).create(true).open(&message).at(&message)?;
        // husky keeps the hooks themselves above the scripts that git starts.
        let read = Vec::from_iter(own.parent().filter(|it| it.ends_with(".husky")).map(Path::to_owned));
        let extras = Extras { programs: hooks.clone(), read, write: vec![message], memory: None };
        let Some(mut enclosure) = self.enclose(Rights::Granted, extras).await? else { return Ok(None) };
        let start = match enclosure.hides_history(&checkout.common) {
            // It could pass a commit without having seen it.
            true => format!(
                "echo 'A hook needs the history, which is hidden since it could show closed files. To allow it, put \
                 `sandbox: {{read: [.git]}}` in {CONFIG}.' >&2; exit 1;"
            ),
            false => self.start_inside(&mut enclosure, checkout)?,
        };
        for hook in hooks {
            let script =
                format!("#!/bin/sh\n{start} {} \"$@\"\n", command_line(&[hook.to_string_lossy().into_owned()]));
            write_program(&folder.join(hook.file_name().unwrap_or_default()), &script)?;
        }
        Ok(Some(enclosure))
    }

    /// A worktree lacks one that git ignores, and then has the checkout's.
    async fn folder_of_hooks(&self, checkout: &GitCheckout) -> PathBuf {
        let asked = ["rev-parse", "--path-format=absolute", "--git-path", "hooks"];
        let folder = PathBuf::from(git(&self.site.env, &checkout.top, &asked).await.unwrap_or_default());
        in_checkout(&folder).filter(|_| !folder.exists()).unwrap_or(folder)
    }

    /// The start of a shell line that runs a hook in `enclosure`, with the variables of any program there.
    fn start_inside(&self, enclosure: &mut Enclosure, checkout: &GitCheckout) -> Result<String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let (real, copy) = enclosure.stand_in_for(&checkout.common)?;
        let own = Path::new(".").join(checkout.git_folder.strip_prefix(&checkout.common).unwrap_or(Path::new("")));
        let inside = enclosure.around(self.program("sh"));
        let variables = inside.variables().iter().map(|(name, value)| format!("{name}={value}"));
        let launcher = inside.launcher().iter().map(|word| text(word.as_ref()));
        let script = ["/bin/sh", "-c", ON_A_COPY, "sh"].map(str::to_owned);
        let call = Vec::from_iter(variables.chain(launcher).chain(script).chain([&*real, &copy, &own].map(text)));
        let kept = String::from_iter(VARIABLES.split(' ').map(|name| format!("${{{name}+\"{name}=${name}\"}} ")));
        Ok(format!("exec /usr/bin/env -i {kept}{}", command_line(&call)))
    }
}

fn write_program(path: &Path, script: &str) -> Result<()> {
    fs::write(path, script).at(path)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700)).at(path)?;
    Ok(())
}
