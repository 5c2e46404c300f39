-- Without an optional module, what needs it names the package to install.

local support = require "spec.support"

describe("the core alone", function()
  support.in_scratch_folder()

  local function failure_of(step)
    support.run { "mkdir", "-p", "lib/rebatch" }
    support.run { "cp", support.build .. "/lib/rebatch/core.so", "lib/rebatch" }
    local result = support.run { support.lua, "-e", ([[package.cpath = "lib/?.so"
      local rebatch = require "rebatch"
      local readers, writers, one = rebatch.readers, rebatch.writers, rebatch.readers.list { { a = 1 } }
      local job = rebatch.job { name = "j", steps = { { name = "s", %s } } }
      local repo <close> = rebatch.open ":memory:"
      print((select(2, repo:run(job))))]]):format(step) }
    return result.out .. result.err
  end

  it("links with none of their libraries", function()
    local needed = support.run { "ldd", support.build .. "/lib/rebatch/core.so" }.out
    assert.matches("libsqlite3", needed)
    for _, library in ipairs { "libarchive", "libzstd", "liblzma", "libbz2", "libexpat", "libxlsxwriter" } do
      assert.not_matches(library, needed)
    end
  end)

  it("names the rock of a format, and needs none to write XML", function()
    assert.equal("nil\n", failure_of [[reader = one, writer = writers.xml { path = "a.xml" }]])
    assert.matches("a.xml is of the format xml, which needs the rock rebatch%-xml.*libexpat1%-dev",
      failure_of [[reader = readers.file { path = "a.xml" }, writer = print]])
    assert.matches("needs the rock rebatch%-xlsx.*libxlsxwriter%-dev",
      failure_of [[reader = one, writer = writers.xlsx { path = "a.xlsx" }]])
  end)

  it("names the rock of a codec", function()
    support.write("in", "\xFD7zXZ\0\0\4")
    assert.matches("in is of the format xz, which needs the rock rebatch%-archive.*liblzma%-dev",
      failure_of [[reader = readers.csv { path = "in" }, writer = print]])
    assert.matches("out.zst is of the format zstd, which needs the rock rebatch%-archive",
      failure_of [[reader = one, writer = writers.csv { path = "out.zst" }]])
  end)
end)
