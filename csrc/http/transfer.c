#include "http/transfer.h"

/* libssh2 keeps as much on its way as a buffer holds. */
enum { BUFFER_SIZE = 256 << 10 };

static bool log_in(CURL *handle, const rb_transfer *transfer) {
  return (!transfer->user || !curl_easy_setopt(handle, CURLOPT_USERNAME, transfer->user)) &&
         (!transfer->netrc ||
          (!curl_easy_setopt(handle, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL) &&
           !curl_easy_setopt(handle, CURLOPT_NETRC_FILE, transfer->netrc)));
}

static bool set_up_ssh(CURL *handle, const rb_transfer *transfer, struct curl_slist *commands) {
  long ways = (transfer->key_file ? CURLSSH_AUTH_PUBLICKEY : 0) |
              (transfer->uses_agent ? CURLSSH_AUTH_AGENT : 0) |
              (transfer->netrc ? CURLSSH_AUTH_PASSWORD | CURLSSH_AUTH_KEYBOARD : 0);
  return !curl_easy_setopt(handle, CURLOPT_SSH_KNOWNHOSTS, transfer->known_hosts) &&
         !curl_easy_setopt(handle, CURLOPT_SSH_AUTH_TYPES, ways) &&
         !curl_easy_setopt(handle, CURLOPT_SSH_PRIVATE_KEYFILE, transfer->key_file) &&
         !curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, (long)transfer->is_fresh) &&
         !curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, (long)transfer->is_fresh) &&
         !curl_easy_setopt(handle, CURLOPT_FILETIME, 1L) &&
         !curl_easy_setopt(handle, CURLOPT_DIRLISTONLY, (long)transfer->names_only) &&
         !curl_easy_setopt(handle, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)transfer->offset) &&
         !curl_easy_setopt(handle, CURLOPT_QUOTE, commands);
}

bool rb_transfer_apply(CURL *handle, const rb_transfer *transfer, struct curl_slist *commands,
                       FILE **upload, rb_error *error) {
  if (transfer->upload && !(*upload = fopen(transfer->upload, "rbe")))
    return rb_fail_errno(error, "cannot read %s", transfer->upload);
  /* A file is wanted as it is stored. */
  bool ok = !curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, NULL) &&
            !curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, (long)transfer->is_literal) &&
            !curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)BUFFER_SIZE) &&
            !curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)BUFFER_SIZE) &&
            log_in(handle, transfer) &&
            (!transfer->known_hosts || set_up_ssh(handle, transfer, commands)) &&
            (!*upload || (!curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L) &&
                          !curl_easy_setopt(handle, CURLOPT_READDATA, *upload)));
  return ok || rb_fail_fatal(error, "http", "this libcurl was built without what the URL needs");
}
