/* A job's definition, from the table that rebatch/define/definition.lua makes. */
#ifndef REBATCH_BINDING_DEFINITION_H
#define REBATCH_BINDING_DEFINITION_H

#include "binding/values.h"
#include "engine/job.h"

/* Pushes a table that owns the job's memory. The job also borrows from the table at `index`. */
void rb_lua_push_job(lua_State *L, int index, rb_job *job);

#endif
