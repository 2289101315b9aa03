package git

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// No history is mirrored. The site works out which commits one of its own has and another lacks,
// and sends only those.

// A span is the part of a history that lies within some set of commits.
type span struct {
	commits []string // each before its parents, and in the same order whatever pack they came in
	edge    set      // the commits outside it that it leads to
	hasRoot bool
}

// walk follows parents from tip for as long as they are within.
func (o *objects) walk(tip string, within func(id string) bool) (s span, err error) {
	s.edge = set{}
	seen := set{}
	type step struct {
		id      string
		leaving bool
	}
	for stack := []step{{id: tip}}; len(stack) > 0; {
		at := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		switch {
		case at.leaving:
			s.commits = append(s.commits, at.id)
		case !within(at.id):
			s.edge[at.id] = true
		case !seen[at.id]:
			c, err := o.commit(at.id)
			if err != nil {
				return s, err
			}
			seen[at.id], s.hasRoot = true, s.hasRoot || c.parents == nil
			stack = append(stack, step{at.id, true})
			for _, parent := range slices.Backward(c.parents) {
				stack = append(stack, step{id: parent})
			}
		}
	}
	slices.Reverse(s.commits)
	return s, nil
}

const maxTagDepth = 8

// peel follows tags for as long as they are within. It returns them, and what they lead to.
func (o *objects) peel(id string, within func(id string) bool) (target string, tags []string, err error) {
	for within(id) {
		found, err := o.read(id)
		if err != nil || found.kind != "tag" {
			return id, tags, err
		}
		tags = append(tags, id)
		id, _ = cutID(found.data, "object ", o.format)
		if id == "" || len(tags) > maxTagDepth {
			return "", nil, errors.New("one of its tags is damaged, or leads through too many others")
		}
	}
	return id, tags, nil
}

// between returns a set with the site's commits that wants lead to and haves do not.
func (o *objects) between(wants set, haves []string) (set, error) {
	wants = maps.Clone(wants)
	for _, id := range haves {
		delete(wants, id)
	}
	if len(wants) == 0 {
		return set{}, nil
	}
	question := fmt.Sprint(wants.sorted(), haves)
	if o.answered[question] == nil {
		found, err := o.fetch(wish{wants: wants.sorted(), haves: haves})
		if err != nil {
			return nil, err
		}
		o.answered[question] = found
	} else if err := o.need(maps.Clone(o.answered[question])); err != nil { // the mirror may have been trimmed since
		return nil, err
	}
	return maps.Clone(o.answered[question]), nil
}

// leadsTo reports whether commits that the site has lead to old. Only a chain of parents that was seen counts.
func (o *objects) leadsTo(commits set, old string) bool {
	found, err := o.between(commits, []string{old})
	for id := range commits {
		if s, errWalk := o.walk(id, found.has); err == nil && errWalk == nil && s.edge[old] {
			return true
		}
	}
	return false
}

// gained returns the commits that tip leads to and base, which is the site's or empty, does not. Packed
// are the objects of the push, which may be more or fewer than those. Shared is where tip meets what the site has.
func (o *objects) gained(tip, base string, packed set) (gained span, shared set, err error) {
	own, err := o.walk(tip, func(id string) bool { return packed[id] && id != base })
	if err != nil {
		return own, nil, err
	}
	var haves []string
	if base != "" {
		haves = []string{base}
	}
	onlyFromBase := !own.hasRoot && len(own.edge) == 1 && own.edge[base]
	if base != "" && own.commits != nil && !onlyFromBase {
		common, err := o.remote.has(o.ctx, base, own.commits)
		if err != nil {
			return own, nil, err
		}
		lacking, _ := o.walk(tip, func(id string) bool { return packed[id] && id != base && !common[id] })
		// A site may have commits that no ref leads to, and not give them out.
		if gained, err := o.extend(tip, lacking, haves); err == nil || len(lacking.commits) == len(own.commits) {
			return gained, lacking.edge, err
		}
	}
	gained, err = o.extend(tip, own, haves)
	return gained, own.edge, err
}

// extend adds to a span the site's commits that it leads to, and haves do not.
func (o *objects) extend(tip string, own span, haves []string) (span, error) {
	within, err := o.between(own.edge, haves)
	if err != nil {
		return own, err
	}
	within.add(own.commits)
	return o.walk(tip, within.has)
}

// lost returns the commits that old leads to and none of kept does. All of those are the site's.
func (o *objects) lost(old string, kept []string) (span, error) {
	within, err := o.between(set{old: true}, kept)
	if err != nil {
		return span{}, err
	}
	tip, _, err := o.peel(old, within.has)
	if err != nil {
		return span{}, err
	}
	return o.walk(tip, within.has)
}
