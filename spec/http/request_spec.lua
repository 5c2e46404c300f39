local http = require "spec.http.support"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local request, escape = rebatch.http.request, rebatch.http.escape

local function refused(kind, options, ...)
  local ok, err = pcall(request, options)
  assert.is_false(ok)
  assert.equal(kind, err.kind, tostring(err))
  steps.has(err.message, ...)
  return err
end

http.describe("rebatch.http.request", function(service)
  local function go(to, status)
    return ("%s/go?status=%d&to=%s"):format(service.url, status or 302, escape(to))
  end

  it("gives the status, the headers and the body", function()
    local reply = request { url = service.url .. "/echo?q=" .. escape "é &/", headers = { ["X-N"] = 7, Empty = "" } }
    assert.same({ 200, "a, b" }, { reply.status, reply.headers["x-twice"] })
    steps.has(reply.body, "GET /echo?q=%C3%A9%20%26%2F HTTP/1.1\r\n", "\nX-N: 7\r\n", "\nEmpty:\r\n")
    assert.equal(304, request { url = service.url .. "/play/a?acts=304" }.status)
  end)

  it("sends JSON, any bytes, or nothing, by any method", function()
    local url, bytes = service.url .. "/echo", ("\0\xFF"):rep(1 << 20)
    steps.has(request { url = url, json = { sum = rebatch.decimal "1.10" } }.body,
      "POST /echo", "Content-Type: application/json", '\r\n\r\n{"sum":1.10}')
    assert.is_true(request { url = url, method = "put", body = bytes }.body:match "^PUT .-\r\n\r\n(.*)" == bytes)
    steps.has(request { url = url, method = "POST" }.body, "Content-Length: 0")
    steps.has(request { url = url, method = "DELETE" }.body, "DELETE /echo")
    assert.equal("", request { url = url, method = "HEAD" }.body)
  end)

  it("tells failures that may pass from those that will not", function()
    for status, kind in pairs { [400] = "http", [404] = "http", [408] = "unavailable", [429] = "unavailable",
      [500] = "unavailable", [503] = "unavailable" } do
      local err = refused(kind, { url = ("%s/play/n%d?acts=%d&after=7"):format(service.url, status, status) },
        ("%s answered with status %d"):format(service.url, status))
      assert.same({ status, "n" .. status, kind == "unavailable" and 7.0 or nil },
        { err.status, err.body, err.retry_after })
    end
    refused("unavailable", { url = service.url .. "/play/a?acts=hang", timeout = 0.05 }, "timeout")
    for _, act in ipairs { "drop", "cut", "cut_head" } do
      refused("unavailable", { url = ("%s/play/%s?acts=%s"):format(service.url, act, act) }, "cut its reply short")
    end
  end)

  it("notices a packed reply with no end", function()
    assert.equal(100000, #request { url = service.url .. "/packed/50000?members=2" }.body)
    for _, cut in ipairs { 1, 40 } do
      refused("unavailable", { url = service.url .. "/packed/50000?cut=" .. cut }, "cut its reply short")
    end
  end)

  it("reads an odd reply rightly", function()
    local function raw(head)
      return { url = ("%s/raw?bytes=%s"):format(service.url, escape(("HTTP/1.1 %s\r\n\r\n"):format(head))) }
    end
    refused("unavailable", raw "200 OK\r\nContent-Encoding: gzip", "cut its reply short")
    assert.equal("", request(raw "204 None\r\nContent-Encoding: gzip").body)
    refused("http", raw "101 Switching\r\n\r\nbytes", "status 101")
    assert.equal("a b", request(raw "200 OK\r\nFolded: a\r\n b").headers.folded)
  end)

  it("never sends a POST again by itself", function()
    service.get "/echo"
    refused("unavailable", { url = service.url .. "/play/post?acts=drop", json = 1 }, "may have acted")
    service.get "/echo"
    assert.equal("get", service.get "/play/get?acts=drop")
    assert.equal(1, #service.asked().post)
  end)

  it("keeps a float's digits, and a value within its part of the path", function()
    assert.same({ "0.30000000000000004", "1.5", "7" }, { escape(0.1 + 0.2), escape(1.5), escape(7) })
    steps.has(request { url = service.url .. "/echo?q=" .. escape "..", headers = { N = 0.1 + 0.2 } }.body,
      "?q=%2E%2E ", "N: 0.30000000000000004")
    for _, dots in ipairs { ".", ".." } do
      refused("http", { url = service.url .. "/echo/x/" .. escape(dots) }, "another resource")
    end
  end)

  it("takes a date in Retry-After", function()
    local date = escape(os.date("!%a, %d %b %Y %H:%M:%S GMT", os.time() + 1000))
    local err = refused("unavailable", { url = service.url .. "/play/a?acts=503&after=" .. date })
    assert.near(1000, err.retry_after, 60)
  end)

  it("finds a service that has gone unavailable", function()
    local gone = http.start()
    gone.stop()
    refused("unavailable", { url = gone.url }, gone.url .. " cannot be reached")
  end)

  it("limits a reply's size, once it is unpacked", function()
    assert.equal(9000, #request { url = service.url .. "/packed/9000", max_size = 10000 }.body)
    refused("http", { url = service.url .. "/bytes/10001", max_size = 10000 }, "over 10000 bytes", "max_size")
    refused("http", { url = service.url .. "/packed/17000000" }, "over 16777216 bytes")
  end)

  it("lets credentials follow a redirect only within the site", function()
    local other <close> = http.start()
    local headers = { Authorization = "Bearer made-up", ["X-Api-Key"] = "made-up", Cookie = "made-up", Accept = "a/b" }
    steps.has(request { url = go "/echo", headers = headers }.body, "Bearer made-up", "X-Api-Key", "Cookie")
    steps.has(request { url = go "/echo":gsub("//", "//me:made-up@") }.body, "Authorization: Basic")
    for _, site in ipairs { other.url, (service.url:gsub("127.0.0.1", "localhost")) } do
      local seen = request { url = go(site .. "/echo"), headers = headers }.body
      steps.has(seen, "Accept: a/b")
      assert.not_matches("made", seen, 1, true)
      assert.not_matches("Authorization", request { url = go(site .. "/echo"):gsub("//", "//me:made-up@") }.body)
      refused("http", { url = go(site .. "/echo", 307), body = "made-up" }, "redirects a POST")
    end
  end)

  it("never lets a redirect turn a write into a read, unless it says that the write is done", function()
    assert.matches("^POST .*\nsent$", request { url = go("/echo", 308), body = "sent" }.body)
    assert.matches("^GET .*\n$", request { url = go("/echo", 303), body = "sent" }.body)
    refused("http", { url = go("/echo", 301), body = "sent" }, "redirects a POST with status 301")
    refused("http", { url = service.url .. "/play/a?acts=302" }, service.url .. " answered with status 302")
    refused("http", { url = service.url .. "/circle" }, "more than 10 times")
  end)

  it("speaks only HTTP", function()
    local file = "file://" .. require("lfs").currentdir() .. "/" .. support.write("own.txt", "text")
    refused("http", { url = file }, "Unsupported protocol")
    refused("http", { url = go(file) }, "Unsupported protocol")
  end)

  it("refuses values that would change the request", function()
    refused("http", { url = service.url .. "/echo", headers = { A = "a\r\nB: b" } }, "line end")
    refused("http", { url = service.url .. "/echo?a b" }, "rebatch.http.escape")
    refused("http", { url = service.url .. "/echo\0" }, "NUL")
    assert.error_matches(function() request { url = service.url, body = "", json = 1 } end, "either")
    assert.error_matches(function() request { url = service.url, method = "GET /" } end, "one word")
    assert.error_matches(function() request { url = service.url, header = {} } end, "headers")
  end)

  it("names only the site in an error", function()
    local url = service.url:gsub("//", "//me:made-up@") .. "/play/made-up?acts=401&key=made-up"
    assert.equal(service.url .. " answered with status 401", refused("http", { url = url }).message)
  end)

  it("checks certificates, and does not follow a redirect away from https", function()
    if support.run "command -v openssl".status ~= 0 then
      return pending "needs openssl"
    end
    assert.equal(0, support.run [[openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
      -subj /CN=spec -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out own.pem]].status)
    support.write("page", "HTTP/1.0 200 OK\r\nContent-Length: 4\r\n\r\nsafe")
    support.write("away", ("HTTP/1.0 302 Found\r\nContent-Length: 0\r\nLocation: %s/echo\r\n\r\n"):format(service.url))
    local server = support.spawn "openssl s_server -accept 127.0.0.1:0 -cert own.pem -key key.pem -HTTP"
    finally(function()
      server.signal "KILL"
      server.wait()
    end)
    local port = support.wait_for("the port", function() return server.read_line():match "^ACCEPT .*:(%d+)" end)
    local site = "https://127.0.0.1:" .. port
    refused("http", { url = site .. "/page" }, "certificate")
    assert.equal("safe", request { url = site .. "/page", ca_file = "own.pem" }.body)
    refused("http", { url = site .. "/page" }, "certificate")
    refused("http", { url = ("https://localhost:%s/page"):format(port), ca_file = "own.pem" }, "certificate")
    refused("http", { url = site .. "/away", ca_file = "own.pem" }, "away from https")
    assert.equal("safe", support.run { "env", "SSL_CERT_FILE=own.pem", support.lua, "-e",
      ("io.write(require 'rebatch'.http.request { url = %q }.body)"):format(site .. "/page") }.out)
  end)
end)

describe("rebatch.http without its module", function()
  support.in_scratch_folder()

  it("names the rock to install", function()
    local result = support.run { support.lua, "-e",
      [[local http = require "rebatch".http; package.cpath = ""; http.request { url = "" }]] }
    steps.has(result.err, "needs the rock rebatch-curl")
  end)
end)
