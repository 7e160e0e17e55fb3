package function

import (
	"github.com/mantodb/manto/internal/cqltype"
)

func isSetOrList(t *cqltype.Type) bool {
	return t.Kind == cqltype.KindSet || t.Kind == cqltype.KindList
}

func collectionGenerics() []*generic {
	var (
		anyMap = parameter{label: "map", requirement: "a map argument",
			accepts: func(t *cqltype.Type) bool { return t.Kind == cqltype.KindMap }}
		anyCollection = parameter{label: "collection", requirement: "a collection argument", accepts: (*cqltype.Type).IsCollection}
		setOrList     = parameter{label: "numeric_set_or_list", requirement: "a set or list argument", accepts: isSetOrList}
		numbers       = parameter{label: "numeric_set_or_list", requirement: "a numeric set/list argument",
			accepts: func(t *cqltype.Type) bool { return isSetOrList(t) && t.Elems[0].IsNumeric() }}
	)
	return []*generic{
		overType("map_keys", anyMap, mapHalf(0, cqltype.SetOf)),
		overType("map_values", anyMap, mapHalf(1, cqltype.ListOf)),
		overType("collection_count", anyCollection, func(name string, t *cqltype.Type) *Function {
			return unary(name, cqltype.Int, t, func(value []byte) []byte { return cqltype.EncodeInt(int32(t.Len(value))) })
		}),
		overType("collection_min", setOrList, overElements(newMinimum)),
		overType("collection_max", setOrList, overElements(newMaximum)),
		overType("collection_sum", numbers, overElements(newSum)),
		overType("collection_avg", numbers, overElements(newMean)),
	}
}

// mapHalf collects the keys (0) or the values (1) of a map.
func mapHalf(half int, collectionOf func(*cqltype.Type) *cqltype.Type) func(string, *cqltype.Type) *Function {
	return func(name string, t *cqltype.Type) *Function {
		result := collectionOf(t.Elems[half]).Freeze()
		return unary(name, result, t, func(value []byte) []byte {
			var parts [][]byte
			for key, item := range t.Entries(value) {
				parts = append(parts, [2][]byte{key, item}[half])
			}
			return result.Pack(nil, parts)
		})
	}
}

// overElements applies an aggregate to the elements of one collection.
func overElements(start func(*cqltype.Type) Aggregator) func(string, *cqltype.Type) *Function {
	return func(name string, t *cqltype.Type) *Function {
		return strict(name, t.Elems[0], func(args [][]byte) ([]byte, error) {
			fold := start(t.Elems[0])
			for element := range t.Elements(args[0]) {
				if err := fold.Add(element); err != nil {
					return nil, err
				}
			}
			return fold.Result(), nil
		}, t)
	}
}
